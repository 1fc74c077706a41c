from __future__ import annotations

from pathlib import Path

import pytest
from comparing import HOSTS, Bench


@pytest.fixture
def lab(tmp_path: Path) -> Bench:
    if not (HOSTS / "threads").exists():
        pytest.exit(f"{HOSTS} is not built: build first, or set GPUMEMTRACE_BUILD", returncode=2)
    return Bench(tmp_path)


@pytest.fixture(params=["auto", "libgcc"])
def unwinder(request: pytest.FixtureRequest) -> dict[str, str]:
    """The environment for each unwinder in turn."""
    return {"GPUMEMTRACE_UNWINDER": request.param}
