"""Lists the buffers that wait in Numba's queue of frees. The library runs this in the program."""

from __future__ import annotations

import sys
from collections.abc import Iterator


def queued_addresses() -> Iterator[int]:
    # vars() keeps clear of the __getattr__ by which Numba loads the driver.
    driver = vars(sys.modules["numba.cuda.cudadrv.driver"].driver)
    for device in list(driver["devices"].values()):
        context = vars(device)["primary_context"]
        if context is None:
            continue
        for free, handle, _ in list(vars(context.memory_manager)["deallocations"]._cons):
            if free.__name__.startswith("cuMemFree"):
                yield int(getattr(handle, "value", handle) or 0)


def find(_blocks: bytes, _seconds: float) -> str:
    try:
        return " ".join(str(address) for address in queued_addresses() if address)
    except (AttributeError, KeyError, TypeError, ValueError):
        return "unknown"
