"""An ordinary run of the transformers Trainer, with evaluation after each epoch."""

# expect: passes
import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

tokens = torch.randint(1000, (256, 64))
data = [{"input_ids": row, "labels": row} for row in tokens]
with tempfile.TemporaryDirectory() as folder:
    Trainer(
        model=GPT2LMHeadModel(GPT2Config(vocab_size=1000, n_layer=3, n_embd=128, n_head=4)),
        args=TrainingArguments(
            folder, num_train_epochs=4, eval_strategy="epoch", bf16=True, disable_tqdm=True
        ),
        train_dataset=data,
        eval_dataset=data,
        compute_metrics=lambda found: {"mean": float(found.predictions.mean())},
    ).train()
