"""A mapping from ids that grows in small steps."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PARTS = 61  # A prime, since ids are aligned.


class Table:
    """Nothing can interrupt the resizing of a dict, which takes 5 ms at 100,000 entries."""

    __slots__ = ("parts",)

    def __init__(self) -> None:
        self.parts: list[dict[int, Any]] = [{} for _ in range(PARTS)]

    def __contains__(self, key: int) -> bool:
        return key in self.parts[key % PARTS]

    def __getitem__(self, key: int) -> Any:
        return self.parts[key % PARTS][key]

    def __setitem__(self, key: int, value: Any) -> None:
        self.parts[key % PARTS][key] = value

    def __delitem__(self, key: int) -> None:
        del self.parts[key % PARTS][key]

    def get(self, key: int) -> Any:
        return self.parts[key % PARTS].get(key)

    def setdefault(self, key: int, value: Any) -> Any:
        return self.parts[key % PARTS].setdefault(key, value)
