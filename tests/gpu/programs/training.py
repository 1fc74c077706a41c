"""training.py MODEL WAY: a few steps of training, and the true sizes of what they leave.

With the way "memtracker", PyTorch's own tracker gives its split of the peak too. Without a GPU it
runs on the host, for tests/simulator/torch/on_host.cpp.
"""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

MODEL, WAY = sys.argv[1:]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def fact(name, value):
    print("fact", name, json.dumps(value), flush=True)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(256, 256))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True) for _ in range(4)
        )
        self.head = nn.Linear(256, 512)

    def forward(self, x):
        x = x + self.positions
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False) if WAY == "checkpoint" else layer(x)
        return self.head(x).float().log_softmax(-1).mean()


def transformer():
    return Encoder(), {"x": torch.ones(8, 256, 256, device=DEVICE)}


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        parts = [
            (nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()) for _ in range(20)
        ]
        self.stages = nn.Sequential(*(nn.Sequential(*part) for part in parts))

    def forward(self, x):
        return self.stages(x).mean()


def convolutional():
    return Convolutions(), {"x": torch.ones(8, 64, 48, 48, device=DEVICE)}


def lora():
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=4, vocab_size=2000, **sizes))
    adapters = LoraConfig(r=16, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    tokens = torch.randint(2000, (8, 256), device=DEVICE)
    inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    return get_peft_model(model, adapters), inputs


def distribute(model):
    backend = "nccl" if DEVICE == "cuda" else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    if WAY == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    if WAY == "fsdp":
        from torch.distributed.fsdp import FullyShardedDataParallel

        return FullyShardedDataParallel(model)
    from torch.distributed.fsdp import fully_shard

    for layer in model.layers:
        fully_shard(layer)
    return fully_shard(model)


def train_with_lightning(model, inputs):
    import lightning

    class Task(lightning.LightningModule):
        def training_step(self, _):
            return self.model(**inputs)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    task = Task()
    task.model = model
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_steps=3, devices=1, **quiet).fit(task, range(3))


def die_after_a_checkpoint():
    since = time.time()
    folder = Path(os.environ["GPUMEMTRACE_DIR"])
    while not any(json.loads(head(f))["time"] > since for f in folder.glob("*checkpoint.gmt.json")):
        torch.ones(1, device=DEVICE)
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)


def head(path):
    return path.read_text().partition("\n")[0].rstrip(",") + "}"


class Unhooked:
    def __init__(self, _):
        self.remove = lambda: None


def main():
    model, inputs = globals()[MODEL]()
    model.to(DEVICE)
    fact("weights", sum(t.nbytes for t in [*model.parameters(), *model.buffers()]))
    fact("trained", sum(p.nbytes for p in model.parameters() if p.requires_grad))
    if WAY == "lightning":
        return train_with_lightning(model, inputs)
    if WAY in ("ddp", "fsdp", "fully_shard"):
        model = distribute(model)
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    forward = torch.compile(model) if WAY == "compile" else model
    tracker = contextlib.nullcontext()
    if WAY == "memtracker":
        from torch.distributed._tools.mem_tracker import MemTracker

        # It puts hooks on every parameter, which frozen ones refuse.
        for frozen in (p for p in model.parameters() if not p.requires_grad):
            frozen.register_hook = frozen.register_post_accumulate_grad_hook = Unhooked
        tracker = MemTracker()
        tracker.track_external(model, optimizer, *filter(torch.is_tensor, inputs.values()))
    with tracker:
        for _ in range(3):
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16, enabled=WAY == "autocast"):
                loss = forward(**inputs)
            getattr(loss, "loss", loss).backward()
            del loss
            optimizer.step()
            if WAY == "memtracker":
                tracker.reset_mod_stats()
    for moment in ("current", "peak") if WAY == "memtracker" else ():
        sizes = max(tracker.get_tracker_snapshot(moment).values(), key=lambda one: one["Total"])
        fact(moment, {getattr(kind, "value", kind): size for kind, size in sizes.items()})
    if WAY == "killed":
        die_after_a_checkpoint()
    return None if WAY == "local" else (model, optimizer)


kept = main()
