"""Under SLURM, SIGUSR1 makes Lightning save its state and requeue the job, as it does bare."""

import os
import signal
import tempfile
from pathlib import Path

import lightning
import snapshots
import torch
from torch.utils.data import DataLoader


class Preempted(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 1)

    def training_step(self, batch, index):
        if index == 3:
            signal.raise_signal(signal.SIGUSR1)
            snapshots.by_request()
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "scontrol").write_text(f'#!/bin/sh\necho "$@" >>{folder}/calls\n')
    (folder / "scontrol").chmod(0o700)
    os.environ.update(
        PATH=f"{folder}:{os.environ['PATH']}",
        SLURM_JOB_ID="4242",
        SLURM_JOB_NAME="fit",
        SLURM_NTASKS="1",
        SLURM_PROCID="0",
        SLURM_LOCALID="0",
        SLURM_NODEID="0",
    )
    trainer = lightning.Trainer(
        accelerator="gpu",
        devices=1,
        max_epochs=1,
        default_root_dir=folder,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Preempted(), DataLoader(torch.ones(64, 16), 8))
    assert (folder / "calls").read_text() == "requeue 4242\n"
    print("saved", [file.name for file in folder.glob("hpc_ckpt_*")])

# Lightning has put the default back, so the signal is the tracer's again.
print("handlers", signal.getsignal(signal.SIGUSR1), signal.getsignal(signal.SIGTERM))
assert not snapshots.TRACED or not snapshots.written("signal")
snapshots.by_signal()
