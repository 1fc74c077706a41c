"""An ordinary Lightning fit, with validation, logging and checkpoints."""

# expect: passes
import tempfile

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 10)
        )

    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("accuracy", (self.layers(batch[0]).argmax(-1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


data = TensorDataset(torch.randn(2048, 256), torch.randint(10, (2048,)))
with tempfile.TemporaryDirectory() as folder:
    trainer = lightning.Trainer(
        accelerator="gpu", max_epochs=6, default_root_dir=folder, enable_progress_bar=False
    )
    trainer.fit(Classifier(), DataLoader(data, 64, num_workers=2), DataLoader(data, 256))
