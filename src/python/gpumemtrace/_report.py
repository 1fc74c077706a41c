"""A report on this process, taken now."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

from ._library import call
from ._preload import run_command

NOTHING_YET = "gpumemtrace: this process has not used a GPU yet"


def _run(*arguments: str) -> bytes:
    command = call("command")
    return run_command(*arguments, command=command and os.fsdecode(command))


class Report:
    """Prints as the text report, and shows as the HTML one in a notebook."""

    __module__ = "gpumemtrace"

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        """The process as in `gpumemtrace report --format json`."""

    @property
    def path(self) -> str | None:
        """The snapshot, or None if no GPU had been used."""
        path: str | None = self.data["snapshot"]
        # The JSON has each byte that is not UTF-8 as a private-use character.
        return path and path.translate({0x10FE00 + byte: 0xDC00 + byte for byte in range(256)})

    def _sum(self, field: str) -> int:
        return sum(device[field] for device in self.data["devices"])

    @property
    def total_bytes(self) -> int:
        return self._sum("total_bytes")

    @property
    def live_bytes(self) -> int:
        return self._sum("live_bytes")

    @property
    def pool_reserve_bytes(self) -> int:
        return self._sum("pool_reserve_bytes")

    @property
    def context_bytes(self) -> int:
        return self._sum("context_bytes")

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.data["findings"])

    def _render(self, form: str) -> str:
        if not self.path:
            return NOTHING_YET
        return _run("report", "--format", form, "--", self.path).decode(errors="replace")

    @cached_property
    def text(self) -> str:
        return self._render("text").rstrip("\n")

    @cached_property
    def html(self) -> str:
        """A whole page that works offline."""
        return self._render("html")

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str | None:
        from html import escape

        # The frame keeps the page's styles and script apart from the notebook's.
        return self.path and (
            f'<iframe title="gpumemtrace report" sandbox="allow-scripts" '
            f'style="width:100%;height:640px;border:0;resize:vertical" '
            f'srcdoc="{escape(self.html)}"></iframe>'
        )


def report() -> Report:
    """Takes a snapshot of this process, with a search for what holds any memory that grows."""
    import json

    if not call("events"):
        return Report({"snapshot": None, "devices": [], "sites": [], "findings": []})
    processes = json.loads(_run("dump", "--format", "json", str(os.getpid())))["processes"]
    return Report(processes[0])
