"""Each way in which memory piles up, beside the healthy program that is most like it."""

import signal
import textwrap

import pytest
from harness import FAILING, FINE, MIB, only

HELPERS = """
import collections, functools, random
random.seed(1)
def made(units=1): return simtorch.zeros(units * MIB // 16)
def use(tensor): (tensor * 2).item()
def work(steps=1):
    for _ in range(3 * steps): use(made())
def joined(old, units):
    new = simtorch.empty(units * MIB // 16)
    simtorch._launch(new, old)
    return new
kept = []
"""

LEAKS = {
    "starts late": """
        for step in range(1000):
            result = made()  # @leak
            if step >= 960: kept.append(result)
    """,
    "one in fifty amid noise": """
        waiting = []
        for step in range(1500):
            (waiting if step % 50 else kept).append(made(random.randint(1, 30)))  # @leak
            while len(waiting) > 30 or (waiting and random.random() < 0.4): use(waiting.pop(0))
    """,
    "behind a full cache": """
        recent = collections.deque(maxlen=64)
        for step in range(600):
            recent.append(made(random.randint(1, 30)))  # @leak
            if step % 20 == 7: kept.append(recent[-1])
            use(random.choice(recent))
    """,
    "under a sawtooth": """
        for request in range(12):
            tooth = [made() for _ in range(30)]  # @leak
            kept.append(tooth[3])
            del tooth
    """,
    "on a base from the same line": """
        for step in range(500):
            kept.append(made())  # @leak
            for _ in range(10 * (step >= 400)): use(kept[random.randrange(400)])
    """,
    "before a long evaluation": """
        for step in range(40):
            work()
            kept.append(made())  # @leak
        work(600)
    """,
    "in a local variable, with work after it": """
        def train():
            history = []
            for step in range(40):
                work()
                history.append(made())  # @leak
        train()
        work(120)
    """,
    "cleared whenever memory runs out": """
        for step in range(150):
            try: kept.append(made(8192))  # @leak
            except simtorch.OutOfMemoryError: kept.clear()
    """,
    "read on every step": """
        for step in range(40):
            kept.append(made())  # @leak
            for tensor in kept[:3] + kept[-20:]: use(tensor)
    """,
    "joined up": """
        results = made()
        for step in range(60):
            work()
            results = joined(results, step + 2)  # @leak
    """,
    "a limit beyond the GPU": """
        kept = collections.deque(maxlen=10**8)
        for step in range(60): kept.append(made())  # @leak
    """,
}

HEALTHY = {
    "growing batches": """
        for length in range(60, 160):
            batch = made(length)
            use(batch)
    """,
    "a sweep over larger models": """
        class Model:
            def __init__(self, size): self.weights = [made(size) for _ in range(size)]
        for size in range(4, 30):
            model = Model(size)
            for weight in model.weights: use(weight)
    """,
    "one long generation": """
        def generate():
            keys = made()
            for token in range(100):
                keys = joined(keys, token + 2)
                use(keys)
        generate()
    """,
    "gathered, used and dropped": """
        for step in range(60):
            work()
            kept.append(made())
        for tensor in kept: simtorch._launch(tensor)
        kept.clear()
    """,
    "gathered and used": """
        for step in range(60):
            work()
            kept.append(made())
        for tensor in kept: simtorch._launch(tensor)
    """,
    "refilled from another line": """
        kept = [made() for _ in range(200)]
        for index in range(180):
            kept[index] = made()
            work()
    """,
    "refilled at random": """
        kept = [made() for _ in range(200)]
        for step in range(300):
            kept[random.randrange(200)] = made()
            work()
    """,
    "a copy of the weights at the end": """
        weights = [made() for _ in range(50)]
        for step in range(20):
            for weight in weights: use(weight)
        kept = [weight * 1 for weight in weights]
    """,
    "made at once and thinned out": """
        kept = [made() for _ in range(40)]
        del kept[::2]
        work(5)
    """,
    "a cache over fixed keys": """
        masks = {}
        for step in range(400):
            length = random.randrange(80)
            if length not in masks: masks[length] = made()
            use(masks[length])
    """,
    "still filling an lru_cache": """
        mask = functools.lru_cache(maxsize=1000)(lambda request: made())
        for request in range(60): use(mask(request))
    """,
}

REPLAY = """
replay = collections.deque(maxlen=6000)
for step in range(100):
    replay.append(made())  # @replay
    for tensor in random.choices(replay, k=4): use(tensor)
"""


def run_of(lab, source, **options):
    return lab.python(HELPERS + textwrap.dedent(source), **options)


@pytest.mark.parametrize("name", LEAKS)
def test_leak(lab, name):
    run = run_of(lab, LEAKS[name])
    finding = only(run.process.findings(kind="growing"))
    assert finding == only(run.process.findings(at="leak", kind="growing", fails=True))
    assert run.process["verdict"] == "leak"
    assert "\n\nLeak. " in run.stderr
    if "freed only" not in finding["summary"]:
        assert finding["held_by"].startswith(("__main__.kept[", "__main__.results"))
        assert finding["bytes"] <= run.process.bytes(at="leak")
        assert finding["count"] <= run.process.count(at="leak")
    lab.command("check", run.folder, status=FAILING)


def test_leak_that_ran_out_keeps_the_holder_that_the_failure_saw(lab):
    run = run_of(lab, LEAKS["cleared whenever memory runs out"])
    assert "__main__.kept" in only(run.process.findings(kind="growing"))["held_by"]


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy(lab, name):
    run = run_of(lab, HEALTHY[name])
    assert run.process.findings(kind="growing") == run.process["inconclusive"] == []
    assert run.process["verdict"] == "no-leak"
    assert "\n\nNo leak. " in run.stderr


def test_a_limit_that_fits_is_named(lab):
    run = run_of(lab, REPLAY)
    assert run.process["verdict"] == "no-leak"
    assert only(run.process["caches"])["held_by"] == "__main__.replay[99]"
    assert "deque(maxlen=6000) will stop it at about 1500 MiB" in " ".join(run.stderr.split())


KILL = """
import glob
checkpoints = lambda: [os.stat(p).st_mtime_ns for p in glob.glob(
    os.environ["GPUMEMTRACE_DIR"] + "/*-checkpoint.gmt.json")]
time.sleep(0.1)
finished = time.time_ns()
simtorch.zeros(1)
while not any(written > finished for written in checkpoints()): time.sleep(0.02)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_leak_in_a_killed_jobs_checkpoint(lab):
    run = run_of(lab, textwrap.dedent(LEAKS["starts late"]) + KILL, status=-signal.SIGKILL)
    assert (run.process["trigger"], run.process["verdict"]) == ("checkpoint", "leak")


def test_not_sure_says_what_would_settle_it(lab):
    run = run_of(lab, REPLAY + KILL, status=-signal.SIGKILL)
    assert run.process["verdict"] == "inconclusive"
    assert "a report at exit" in only(run.process["inconclusive"])["fix"]
    text = lab.command("report", run.folder).stdout
    assert "\n\nNot sure. " in text and "No leak" not in text


@pytest.mark.parametrize(("lines", "status"), [(200, FAILING), (20, FINE)])
def test_small_leaks_add_up(lab, lines, status):
    body = "    kept.append(simtorch.zeros(8))\n" * lines
    run = run_of(lab, "for step in range(30):\n" + body)
    findings = run.process.findings(kind="growing", fails=status == FAILING)
    assert len(findings) == lines
    assert max(finding["bytes"] for finding in findings) < MIB
    lab.command("check", run.folder, status=status)


def test_the_failures_own_traceback_is_not_the_holder(lab):
    source = """
        def train():
            history = []
            while True: history.append(made(8192))
        train()
    """
    run = run_of(lab, source, status=1)
    finding = only(run.process.findings(kind="growing"))
    assert finding["held_by"].startswith("train() local history[")
    assert "traceback" not in finding["fix"]
