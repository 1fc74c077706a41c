"""The structure of PyTorch's modules and optimizers, read from their own dictionaries."""

from __future__ import annotations

from .arrays import instance_vars
from .objects import attempt, class_name, is_a, loaded, pairs
from .turns import check_time, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def module_class() -> Any:
    return loaded("torch.nn.modules.module", "Module")


def optimizer_class() -> Any:
    return loaded("torch.optim.optimizer", "Optimizer")


def own_field(obj: Any, name: str) -> Any:
    return attempt(dict.get, attempt(instance_vars, obj), name)


def named_members(module: Any, kind: str) -> list[tuple[str, Any]]:
    """`kind` is _modules, _parameters or _buffers."""
    members = own_field(module, kind)
    found = pairs(members) if is_a(members, dict) else ()
    return [(name, member) for name, member in found if type(name) is str and member is not None]


def named_parts(root: Any) -> Iterator[tuple[str, Any]]:
    """Each module once, with its path, as named_modules() has them."""
    todo = [("", root)]
    met = set()
    while todo:
        check_time()
        path, module = todo.pop()
        if id(module) not in met:
            met.add(id(module))
            yield path, module
            for name, child in reversed(named_members(module, "_modules")):
                todo.append((f"{path}.{name}".lstrip("."), child))


def outermost(modules: list[Any]) -> list[Any]:
    children = {id(child) for one in paced(modules) for _, child in named_members(one, "_modules")}
    return [module for module in paced(modules) if id(module) not in children]


def shown_path(root: Any, path: str) -> str:
    """A number alone would say nothing, so it follows the model's class."""
    return f"{class_name(type(root))}.{path}" if path[:1].isdecimal() else path


def merged_path(path: str) -> str:
    """The same for all of a stack's layers."""
    return ".".join(["*" if part.isdecimal() else part for part in path.split(".")])


def parameter_groups(optimizer: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each group and its parameters, unless reading those could run code or use them up."""
    groups = own_field(optimizer, "param_groups")
    for group in groups if type(groups) is list else ():
        parameters = dict.get(group, "params")
        if type(parameters) is list:
            yield group, parameters


def optimized(optimizer: Any) -> list[Any]:
    return [one for _, parameters in parameter_groups(optimizer) for one in parameters]


def optimizer_state(optimizer: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each parameter, the name of a part of its state, and that part."""
    state = own_field(optimizer, "state")
    for parameter, parts in pairs(state) if is_a(state, dict) else ():
        check_time()
        for name, part in pairs(parts) if is_a(parts, dict) else ():
            if type(name) is str:
                yield parameter, name, part
