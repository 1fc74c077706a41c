"""The rule by which top calls a line growing, over seeded samples a second apart."""

import ctypes
import random
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "src"
MIB = 1 << 20
WORD = ctypes.c_uint64


@pytest.fixture(scope="module")
def rate_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("trend") / "trend.so"
    source = SOURCE / "cli/top/trend.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", SOURCE, source, "-o", path], check=True)
    library = ctypes.CDLL(path)
    library.gmt_trends_rate.restype = ctypes.c_double

    def rate_of(samples):
        trends = (WORD * 1024)()
        for second, size in enumerate(samples):
            library.gmt_trends_sample(trends, WORD(second * 1000))
            if size:
                library.gmt_trends_add(trends, WORD(7), WORD(size))
        rate = library.gmt_trends_rate(trends, WORD(7))
        library.gmt_trends_finish(trends)
        return rate

    return rate_of


@pytest.mark.parametrize("count", [6, 10, 59, 60, 61, 500])
def test_steady_growth_gives_its_rate(rate_of, count):
    assert rate_of(MIB * (100 + second) for second in range(count)) == MIB


def test_too_few_samples(rate_of):
    assert rate_of([1, 2, 3, 4, 5]) == 0


def test_a_step_shows_for_a_minute(rate_of):
    assert [rate_of([0] * 100 + [MIB] * since) > 0 for since in (4, 5, 55, 56)] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("before", range(10, 130, 17))
def test_line_that_goes_and_comes_back(rate_of, before):
    assert rate_of([MIB] * (before + 10) + [0] * 40 + [MIB] * 10) == 0


def test_temporaries_are_seldom_taken_for_growth(rate_of):
    """Five samples lie above five others once in 252 times."""
    rng = random.Random(1)
    alarms = sum(rate_of(rng.randrange(100 * MIB) for _ in range(20)) > 0 for _ in range(1000))
    assert alarms <= 10
