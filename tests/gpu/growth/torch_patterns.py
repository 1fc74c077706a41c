"""Each way in which memory piles up in PyTorch, beside the healthy program that is most like it.

What a case returns is still held at exit.
"""

import collections
import contextlib
import random

import torch
from cases import healthy, leaks, main
from torch import nn


def ones(rows=64):
    return torch.ones(rows, 1024, device="cuda")


class Training:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 1024)).cuda()
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def step(self, batch=None):
        output = self.model(ones() if batch is None else batch)
        output.square().mean().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return output.detach()

    @torch.no_grad()
    def evaluate(self, batches):
        for _ in range(batches):
            self.model(ones()).mean().item()


@leaks(".cpu()", "deque(maxlen=N)", held_by="kept[", evidence="60 different passes, none used")
def starts_late(fix):
    kept = collections.deque(maxlen=8) if fix == "deque(maxlen=N)" else []
    for step in range(1000):
        result = ones() * 2
        if step >= 940:
            kept.append(result.cpu() if fix == ".cpu()" else result)
    return kept


@healthy
def copy_of_the_weights_at_the_end():
    training = Training()
    weights = [ones() for _ in range(100)]
    for _ in range(100):
        training.step(sum(weights[:10]))
    return [weight.clone() for weight in weights]


@leaks("remove entries", held_by="kept[")
def one_in_fifty_amid_noise(fix):
    sessions, in_flight = {}, []
    for request in range(1500):
        sessions[request] = ones(random.randint(16, 512))
        in_flight.append(request)
        while len(in_flight) > 30 or (in_flight and random.random() < 0.4):
            done = in_flight.pop(0)
            sessions[done].sum().item()
            if done % 50 or fix:
                del sessions[done]
    return sessions


@leaks()
def floor_under_a_sawtooth(_):
    pending = []
    for request in range(12):
        for _ in range(30):
            pending.append(ones() * 2)
        torch.stack(pending[request:]).sum().item()
        del pending[request + 1 :]
    return pending


@healthy
def sawtooth():
    for request in range(12):
        pending = [ones() * 2 for _ in range(10 + 3 * request)]
    return pending


@leaks()
def on_a_base_from_the_same_line(_):
    table = []
    for step in range(500):
        table.append(ones())
        if step >= 400:
            for _ in range(10):
                random.choice(table[:400]).sum().item()
    return table


@leaks()
def before_a_long_evaluation(_):
    training = Training()
    outputs = [training.step() for _ in range(40)]
    training.evaluate(1000)
    return outputs


@leaks(summary="freed only afterwards")
def local_variable_with_work_after_it(_):
    training = Training()
    outputs = [training.step() for _ in range(60)]
    del outputs
    training.evaluate(400)


@healthy
def gathered_used_and_dropped():
    training = Training()
    torch.cat([training.step() for _ in range(60)]).mean().item()


@healthy
def gathered_and_used():
    training = Training()
    outputs = [training.step() for _ in range(60)]
    torch.cat(outputs).mean().item()
    return outputs


@healthy
def data_loaded_and_then_partly_used():
    batches = [(ones() - 0.5).clamp(-2, 2).mul(3).tanh() for _ in range(300)]
    training = Training()
    for batch in batches[:20]:
        training.step(batch)
    return batches


@leaks()
def hundreds_of_small_lines(_):
    kept = []
    step = compile("kept.append(ones(1)[0, :8] * 2)\n" * 200, "lines.py", "exec")
    for _ in range(30):
        exec(step, {"kept": kept, "ones": ones})
    return kept


@leaks(summary="until memory ran out")
def cleared_when_memory_runs_out(_):
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.mem_get_info()[1])
    kept = []
    for _ in range(200):
        try:
            kept.append(ones(1024))
        except torch.OutOfMemoryError:
            kept.clear()


@healthy
def plain_functions_that_run_out_of_memory():
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.mem_get_info()[1])
    values = ones(1024).requires_grad_()
    with contextlib.suppress(torch.OutOfMemoryError):
        for _ in range(100):
            values = values.tanh()


@leaks(evidence="still being read")
def stacked_on_every_step(_):
    history = []
    for _ in range(100):
        history.append(ones(16))
        torch.stack(history).mean().item()
    return history


@leaks(".cpu()", "join only the latest few", evidence="copied into a larger one")
def joined_up(fix):
    results = ones().cpu() if fix == ".cpu()" else ones()
    for _ in range(100):
        earlier = results[-256:] if fix == "join only the latest few" else results
        results = torch.cat([earlier, ones().to(results.device)])
    return results


class Attention(nn.Module):
    def forward(self, token, keys):
        keys = torch.cat([keys, token])
        return (token @ keys.T).softmax(-1) @ keys, keys


@healthy
def one_long_generation():
    attention, token, keys = Attention(), ones(8), ones(8)
    for _ in range(200):
        token, keys = attention(token, keys)
    return keys


@healthy
def growing_batches():
    training = Training()
    for rows in range(64, 2048, 32):
        batch = ones(rows)
        training.step(batch)
    return batch


@healthy
def sweep_over_deeper_models():
    for depth in range(4, 40, 3):
        model = nn.Sequential(*(nn.Linear(1024, 1024, device="cuda") for _ in range(depth)))
        model(ones()).sum().backward()
    return model


@healthy
def refilled_from_another_line():
    slots = [ones() for _ in range(300)]
    for index in range(280):
        slots[index] = ones() * 2 + 1
    return slots


@healthy
def still_filling_a_limit_that_fits():
    replay = collections.deque(maxlen=2000)
    for _ in range(100):
        replay.append(ones())
    return replay


@leaks("lower deque(maxlen=", evidence="would take")
def limit_beyond_the_gpu(fix):
    replay = collections.deque(maxlen=2000 if fix else 20_000_000)
    for _ in range(100):
        replay.append(ones())
    return replay


@leaks("loss.item()", "loss.detach()", "torch.no_grad()", held_by="autograd graph")
def summed_losses(fix):
    model, total = Training().model, 0
    with torch.set_grad_enabled(fix != "torch.no_grad()"):
        for _ in range(50):
            loss = model(ones()).square().mean()
            total += loss.item() if fix == "loss.item()" else loss.detach() if fix else loss
    return total


@leaks(".clone()")
def views(fix):
    rows = (ones(1024)[0] for _ in range(60))
    return [row.clone() if fix else row for row in rows]


@leaks(".item()")
def numbers(fix):
    sums = (ones(1).sum() for _ in range(2500))
    return [each.item() if fix else each for each in sums]


if __name__ == "__main__":
    random.seed(1)
    main()
