"""Lists the segments of PyTorch's private pools. The library runs this in the program."""

from __future__ import annotations

import sys


def find(_blocks: bytes, _seconds: float) -> str:
    try:
        cuda = sys.modules["torch.cuda"]
        # With the history on, a snapshot looks up the name of every frame in it.
        if not cuda.is_initialized() or sys.modules["torch._C"]._cuda_isHistoryEnabled():
            return ""
        return " ".join(
            f"{segment['address']} {segment['total_size']}"
            for segment in cuda.memory_snapshot()
            if any(segment["segment_pool_id"])
        )
    except (AttributeError, KeyError, RuntimeError, TypeError):
        return ""
