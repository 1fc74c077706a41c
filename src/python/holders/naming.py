"""Spells out the way by which a walk came to an object."""

from __future__ import annotations

import types

from .edges import named_edges, unnamed_edge
from .limits import own_limit, owners_limit
from .objects import attempt, is_a
from .paths import Step
from .table import Table
from .turns import give_way, paced
from .walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .limits import Limit

MANY_EDGES = 1000


class Naming(Walk):
    def step_to(self, key: int) -> Step:
        """Names are worked out only for the few objects that turn out to be on a path."""
        missing = []
        while key not in self.steps:
            missing.append(key)
            key = self.parents[key]
        for child in reversed(missing):
            self.steps[child] = self.step_from(self.steps[key], key, self.seen[child])
            key = child
        return self.steps[key]

    def step_from(self, step: Step, parent: int, child: Any) -> Step:
        if step.kind in ("autograd", "cache"):  # Their insides mean nothing to the reader.
            return step
        owner = self.seen[parent]
        if self.classify(type(owner))[0] == "node":
            return Step(step, " -> autograd graph", "autograd")
        labels = self.labels.setdefault(parent, {})
        if id(child) not in labels and 0 not in labels:
            labels = self.labels[parent] = self.all_labels(owner, step, labels)
        label = labels.get(id(child))
        if not label and type(child) is types.CellType:
            label = labels.get(id(attempt(getattr, child, "cell_contents")))
        text, kind = label or unnamed_edge(owner, child)
        following = Step(step, text, kind, owner)
        if following.kind in ("list", "dict", "cache") and not following.bounded:
            if parent not in self.limits:
                self.limits[parent] = attempt(self.limit_of, owner, step)
            limit = self.limits[parent]
            following.bounded = (parent, limit) if limit else None
        return following

    def all_labels(self, owner: Any, step: Step, known: dict[int, tuple[str, str]]) -> Any:
        """The key 0 shows that they are complete."""
        edges = attempt(list, paced(named_edges(owner, step, self.locals))) or []
        edges.reverse()
        labels: Any = {}
        if len(edges) > MANY_EDGES:
            labels = Table()
            self.long_tables += labels.parts
        for key, label in (*known.items(), (0, ("", ""))):
            labels[key] = label
        while edges:
            give_way()
            text, kind, target = edges.pop()
            labels.setdefault(id(target), (text, kind))
        return labels

    def limit_of(self, container: Any, step: Step) -> Limit | None:
        limit = own_limit(container)
        if limit or step.kind != "attribute":
            return limit
        through_dict = step.parent and step.parent.kind == "vars"
        owner = step.parent.owner if step.parent and through_dict else step.owner
        return None if is_a(owner, types.ModuleType) else owners_limit(container, owner)
