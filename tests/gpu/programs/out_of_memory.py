"""out_of_memory.py CASE [CHANGE]: programs that do not fit in LIMIT_MIB, and the advised changes.

CHANGE is JSON. Without a GPU they run on the host, for tests/simulator/torch/on_host.cpp.
"""

import gc
import json
import os
import sys
import tempfile

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

CHANGE = json.loads(sys.argv[2]) if len(sys.argv) > 2 else {}
LIMIT = int(os.environ.get("LIMIT_MIB", "0")) << 20
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if LIMIT and DEVICE == "cuda":
    capacity = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(LIMIT / capacity)


def batch(size):
    return CHANGE.get("batch") or size // CHANGE.get("divisor", 1)


def noise(*shape):
    return torch.ones(*shape, device=DEVICE)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Tower(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, x):
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if "checkpoint" in CHANGE else block(x)
        return x


def train(model, make_input, steps=2, **options):
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    for _ in range(steps):
        optimizer.zero_grad()
        model(make_input()).mean().backward()
        optimizer.step()


def large_batch():
    train(Tower(32, 12).to(DEVICE), lambda: noise(batch(64), 2048, 32))


def one_long_sequence():
    train(Tower(32, 16).to(DEVICE), lambda: noise(1, 80_000, 32))


def convolutions():
    stages = [nn.Sequential(nn.Conv2d(16, 16, 1), nn.BatchNorm2d(16), nn.ReLU()) for _ in range(16)]
    model = nn.Sequential(*stages).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(2):
        x = noise(batch(48), 16, 128, 128).requires_grad_("checkpoint" in CHANGE)
        if "checkpoint" in CHANGE:
            for stage in model:
                x = checkpoint(stage, x, use_reentrant=False)
        else:
            x = model(x)
        x.mean().backward()
        optimizer.step()


def plain_functions():
    weights = [torch.eye(32, device=DEVICE, requires_grad=True) for _ in range(40)]
    x = noise(batch(256), 1024, 32)
    for weight in weights:
        x = torch.tanh(x @ weight)
    x.mean().backward()


def inference_with_a_graph():
    model = Tower(32, 24).to(DEVICE).eval()
    with torch.set_grad_enabled("no_grad" not in CHANGE):
        model(noise(batch(32), 2048, 32))


def summed_validation_loss():
    model = Tower(32, 2).to(DEVICE)
    train(model, lambda: noise(4, 2048, 32))
    total = 0
    with torch.set_grad_enabled("no_grad" not in CHANGE):
        for _ in range(80):
            total += model(noise(4, 2048, 32)).square().mean()


@torch.no_grad()
def listed_predictions():
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 4096)).to(DEVICE)
    predictions = []
    for _ in range(100):
        scores = model(noise(1024, 8))
        predictions.append(to_host(scores) if "move" in CHANGE else scores)


@torch.no_grad()
def joined_features():
    features = noise(0, 4096)
    for _ in range(40):
        more = noise(1024, 4096) * 2
        if "move" in CHANGE:
            to_host(more)
        else:
            features = torch.cat([features, more])


def to_host(tensor):
    return tensor.cpu() if DEVICE == "cuda" else tensor.numpy().copy()


def history_in_training():
    model = nn.Linear(8, 4096).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    history = []
    for _ in range(100):
        output = model(noise(1024, 8))
        output.mean().backward()
        optimizer.step()
        history.append(output.detach().clone())
        if "drop" in CHANGE:
            history.clear()


class Result:
    def __init__(self, value):
        self.value, self.me = value, self


def cycles():
    gc.collect()
    gc.set_threshold(100_000)
    for _ in range(100):
        Result(noise(1024, 4096))
        if "collect" in CHANGE:
            gc.collect(0)


def forgotten_copy():
    kept = {"backup": noise(160 << 20)}
    if "free" in CHANGE:
        kept.clear()
    for step in range(300):
        (noise(1024) * step).sum().item()
    (noise(64 << 20) * 2).sum().item()


def optimizer_scratch():
    model = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(13)))
    model = model.to(torch.bfloat16 if "half" in CHANGE else torch.float32).to(DEVICE)
    dtype = model[0].weight.dtype
    train(model, lambda: noise(1, 2048).to(dtype), foreach="plain" not in CHANGE)


def model_too_large():
    dtype = torch.bfloat16 if "half" in CHANGE else torch.float32
    model = nn.Sequential(*(nn.Linear(4096, 4096, dtype=dtype) for _ in range(5))).to(DEVICE)
    train(model, lambda: noise(1, 4096).to(dtype), foreach=True)


def holes():
    torch.empty(LIMIT - (64 << 20), dtype=torch.uint8, device=DEVICE)
    blocks = [torch.empty(40 << 20, dtype=torch.uint8, device=DEVICE) for _ in range(24)]
    del blocks[::2]
    torch.empty(200 << 20, dtype=torch.uint8, device=DEVICE)


def llama(**options):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(**sizes, **options))


def trainer(model, words, length, count, **options):
    from transformers import Trainer, TrainingArguments

    rows = [{"input_ids": row, "labels": row} for row in torch.randint(words, (count, length))]
    quiet = {"save_strategy": "no", "report_to": [], "disable_tqdm": True}
    arguments = TrainingArguments(tempfile.mkdtemp(), **quiet, **options)
    return Trainer(model, arguments, train_dataset=rows, compute_metrics=lambda _: {}), rows


def lora_under_trainer():
    from peft import LoraConfig, get_peft_model

    model = llama(num_hidden_layers=12, vocab_size=500, use_cache=False)
    model = get_peft_model(model, LoraConfig(target_modules=["q_proj"], task_type="CAUSAL_LM"))
    options = {"gradient_checkpointing": "checkpoint" in CHANGE, "max_steps": 2}
    trainer(model, 500, 256, 128, per_device_train_batch_size=batch(64), **options)[0].train()


def large_vocabulary():
    model = llama(num_hidden_layers=4, vocab_size=32_000, use_cache=False).to(DEVICE)
    if "checkpoint" in CHANGE:
        model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        tokens = torch.randint(32_000, (batch(16), 256), device=DEVICE)
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def evaluation_under_trainer():
    model = llama(num_hidden_layers=1, vocab_size=16_000, use_cache=False)
    steps = 1 if "move" in CHANGE else None
    runner, rows = trainer(model, 16_000, 64, 160, eval_accumulation_steps=steps)
    runner.evaluate(rows)


def long_generation():
    model = llama(num_hidden_layers=32, vocab_size=500).to(DEVICE).eval()
    prompt = torch.randint(3, 500, (batch(512), 32), device=DEVICE)
    lengths = {"min_new_tokens": 48, "max_new_tokens": 48}
    model.generate(prompt, attention_mask=torch.ones_like(prompt), pad_token_id=0, **lengths)


def under_lightning():
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.tower = Tower(32, 12)

        def training_step(self, inputs):
            return self.tower(inputs).mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    loader = torch.utils.data.DataLoader(torch.ones(128, 2048, 32), batch_size=batch(64))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_steps=2, devices=1, **quiet).fit(Task(), loader)


try:
    globals()[sys.argv[1]]()
except (RuntimeError, MemoryError) as error:
    if "out of memory" not in str(error) and "bad_alloc" not in str(error):
        raise
    print("fact fits false")
else:
    print("fact fits true")
