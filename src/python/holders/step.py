"""What a PyTorch model was doing when memory ran out, and how much of that was still to come."""

from __future__ import annotations

from collections import Counter

from .frames import other_threads, stack
from .models import named_members, named_parts, own_field, parameter_groups, shown_path
from .objects import attempt, class_name, class_vars, is_a, mro, pairs
from .paths import printable_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .frames import Locals
    from .tensors import Torch

# How many copies of each parameter they keep, by the start of the class's name.
STATE_COPIES = (
    (("Adam", "NAdam", "RAdam", "Adadelta", "FusedAdam", "SparseAdam"), 2),
    (("RMSprop", "Adagrad", "ASGD", "Lion", "Muon"), 1),
)
FLOAT32_BYTES = 4


def thread_variables(thread: int, variables: Locals) -> list[tuple[str, dict[str, Any]]]:
    """The name and the variables of each call that the thread is in, outermost first."""
    frames = reversed(stack(other_threads().get(thread)))
    return [(frame.f_code.co_name, variables.of(frame)) for frame in frames]


def generation_lengths(torch: Torch, frames: list[tuple[str, dict[str, Any]]]) -> list[int]:
    """The most tokens that transformers' generate() may reach, and how many it has."""
    for _, variables in reversed(frames):
        most = own_field(variables.get("generation_config"), "max_length")
        tokens = variables.get("input_ids")
        if type(most) is int and most > 0 and is_a(tokens, torch.base):
            return [most, torch.form(tokens)[1][-1]]
    return [0, 0]


def first_input(torch: Torch, call: dict[str, Any]) -> Any:
    given = [call.get("args"), call.get("kwargs")]
    for _ in range(16):  # Inputs may come in a list or a dict, which may hold itself.
        value = given.pop(0) if given else None
        if is_a(value, torch.base) and torch.plain(value) and torch.form(torch.plain(value)[0])[1]:
            return torch.plain(value)[0]
        if type(value) is tuple or type(value) is list:
            given += value[:4]
        elif is_a(value, dict):
            given += [item for _, item in pairs(value)][:4]
    return None


def layer_stacks(model: Any) -> list[list[Any]]:
    """The runs of repeated layers, in order. Several stages of one kind of block are one."""
    stacks: dict[frozenset[int], list[Any]] = {}
    inside: tuple[str, ...] = ()
    for path, module in named_parts(model):
        children = named_members(module, "_modules")
        numbered = [child for name, child in children if name.isdecimal()]
        kinds = Counter([id(type(child)) for child in numbered])
        if len(numbered) > len(kinds) and not f"{path}.".startswith(inside):
            stacks.setdefault(frozenset(kinds), []).extend(numbered)
            inside += (f"{path}.".lstrip("."),)
    return list(stacks.values())


def state_bytes(torch: Torch, optimizer: Any) -> int:
    name = class_name(type(optimizer))
    total = 0
    for group, parameters in parameter_groups(optimizer):
        momentum = dict.get(group, "momentum")
        copies = sum([count for starts, count in STATE_COPIES if name.startswith(starts)])
        copies += type(momentum) is float and momentum > 0 and name != "Muon"
        trained = [one for one in parameters if torch.get(one, "requires_grad")]
        total += copies * sum(map(torch.size, trained))
    return total


def logits_bytes(torch: Torch, model: Any, tokens: Any) -> int:
    """A model that takes token numbers ends with a score for each word at each of them."""
    if tokens is None or torch.form(tokens)[0] not in ("int64", "int32"):
        return 0
    widths = [own_field(module, "out_features") for _, module in named_parts(model)]
    rows = [own_field(module, "num_embeddings") for _, module in named_parts(model)]
    words = [width for width in widths if type(width) is int][-1:]
    if not words or words[0] not in [row for row in rows if type(row) is int]:
        return 0
    return int(torch.base.numel(tokens)) * words[0] * FLOAT32_BYTES


def base_package(model: Any) -> str:
    for _, module in named_parts(model):
        for base in mro(type(module)):
            home = class_vars(base).get("__module__")
            if type(home) is str and home.partition(".")[0] in ("transformers", "timm"):
                return home.partition(".")[0]
    return ""


def model_weights(torch: Torch, model: Any) -> list[Any]:
    found = [named_members(module, "_parameters") for _, module in named_parts(model)]
    return list({id(one): one for members in found for _, one in members}.values())


def describe_step(
    torch: Torch, frames: list[tuple[str, dict[str, Any]]], models: list[Any], optimizers: list[Any]
) -> list[object]:
    """The fields of struct gmt_step. Outside a forward pass, the model is the largest."""
    calls = [call for name, call in frames if name == "_wrapped_call_impl" and "self" in call]
    if not calls and not models:
        return []
    sizes = {id(model): sum(map(torch.size, model_weights(torch, model))) for model in models}
    model = calls[0]["self"] if calls else max(models, key=lambda one: sizes[id(one)])
    paths = {id(module): path for path, module in named_parts(model)}
    running = {id(call["self"]): call for call in calls}
    stacks = layer_stacks(model)
    layers = max(stacks, key=len, default=[])
    layers = next((one for one in stacks if not running.keys().isdisjoint(map(id, one))), layers)

    named = [call["self"] for call in calls if id(call["self"]) in paths]
    with_parts = [module for module in named[1:] if named_members(module, "_modules")]
    innermost = (with_parts or named or [None])[-1]
    order = list(paths)
    position = order.index(id(named[-1])) if len(named) > 1 else len(order)
    done = sum([order.index(id(layer)) < position and id(layer) not in running for layer in layers])
    layer_call = next((running[id(layer)] for layer in layers if id(layer) in running), None)
    inputs = first_input(torch, calls[0]) if calls else None

    weights = model_weights(torch, model)
    single = [one for one in weights if str(torch.get(one, "dtype")) == "torch.float32"]
    return [
        len(layers),
        done,
        torch.size(first_input(torch, layer_call)) if layer_call else 0,
        logits_bytes(torch, model, inputs),
        torch.form(inputs)[1][0] if inputs is not None else 0,
        *(attempt(generation_lengths, torch, frames) or [0, 0]),
        sum([torch.size(one) for one in weights if torch.get(one, "requires_grad")]),
        sum(map(torch.size, single)),
        sum([attempt(state_bytes, torch, optimizer) or 0 for optimizer in optimizers]),
        int(own_field(model, "training") is False),
        int(bool(optimizers)),
        printable_path(shown_path(model, paths.get(id(innermost), ""))),
        printable_path(class_name(type(innermost))) if named else "",
        base_package(model),
    ]
