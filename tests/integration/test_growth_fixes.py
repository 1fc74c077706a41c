"""Each fix for a leak that needs no real framework: it is printed, and following it ends the leak.

A program has its leak where FIX is empty, and otherwise does what those words of the fix say.
"""

import textwrap

import pytest
from harness import only

HELPERS = """
import collections, functools
def made(): return simtorch.zeros(MIB // 4)
cu = simgpu.Driver()
cu.use()
kept = []
"""

PROGRAMS = {
    ("deque(maxlen=N)",): """
        kept = collections.deque(maxlen=8) if FIX else []
        for step in range(60): kept.append(made())
    """,
    ("remove entries",): """
        kept = {}
        for step in range(60):
            kept[step] = made()
            if FIX: kept.pop(step - 1, None)
    """,
    ("limit how many are kept",): """
        def train():
            history = []
            for step in range(60):
                history.append(made())
                if FIX: del history[:-3]
        train()
    """,
    ("give the cache a maxsize",): """
        mask = functools.lru_cache(maxsize=500 if FIX else None)(lambda step: made())
        for step in range(60): mask(step)
    """,
    ("lower lru_cache(maxsize=",): """
        mask = functools.lru_cache(maxsize=500 if FIX else 10**7)(lambda step: made())
        for step in range(60): mask(step)
    """,
    ("capture only what it needs", "remove hooks"): """
        def hook_for(batch):
            shape = batch.shape
            return (lambda: shape) if FIX.startswith("capture") else (lambda: batch.shape)
        for step in range(60):
            kept.append(hook_for(made()))
            if FIX == "remove hooks": kept.pop()
    """,
    ("keep str(error)",): """
        def handle():
            features = made()
            raise ValueError
        for step in range(60):
            try: handle()
            except ValueError as error: kept.append(str(error) if FIX else error)
    """,
    ("del the variable", "close the generator"): """
        def stream():
            state = made()
            if FIX == "del the variable": del state
            yield
        for step in range(60):
            kept.append(stream())
            next(kept[-1])
            if FIX == "close the generator": kept[-1].close()
    """,
    ("destroy each stream", "reuse a few"): """
        for request in range(200):
            if FIX != "reuse a few" or not request: stream = cu.get("cuStreamCreate", 0)
            cu.call("cuStreamSynchronize", stream)
            if FIX == "destroy each stream": cu.call("cuStreamDestroy_v2", stream)
    """,
    ("destroy each context", "use the primary one"): """
        for request in range(20):
            own = FIX != "use the primary one" and cu.get("cuCtxCreate_v2", 0, 0)
            cu.call("cuCtxSynchronize")
            if FIX == "destroy each context": cu.call("cuCtxDestroy_v2", own)
    """,
    ("create the handle once", "destroy it after use"): """
        cublas, handle = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p()
        for request in range(30):
            if FIX != "create the handle once" or not request:
                cublas.cublasCreate_v2(ctypes.byref(handle))
            made()
            if FIX == "destroy it after use": cublas.cublasDestroy_v2(handle)
    """,
    ("each module once", "unload it"): """
        image = "".join(f"kernel k{number} 0\\n" for number in range(40)).encode()
        for request in range(200):
            if FIX != "each module once" or not request:
                module = cu.get("cuModuleLoadData", image)
            cu.launch(cu.get("cuModuleGetFunction", module, b"k0"))
            if FIX == "unload it": cu.call("cuModuleUnload", module)
    """,
}


@pytest.mark.parametrize("fixes", PROGRAMS, ids=lambda fixes: fixes[0])
def test_fix(lab, fixes):
    def run(fix):
        return lab.python(f"{HELPERS}FIX = {fix!r}\n{textwrap.dedent(PROGRAMS[fixes])}").process

    printed = only(run("").findings(kind="growing", fails=True))["fix"]
    for fix in fixes:
        assert fix in printed
        mended = run(fix)
        assert (mended["verdict"], mended.findings(kind="growing")) == ("no-leak", [])


def test_native_fix(lab):
    def run(scenario):
        return lab.native("runtime_user-shared", scenario).process

    printed = only(run("keep-each").findings(kind="growing", fails=True))["fix"]
    assert printed == "free each buffer after its last use, or allocate one and reuse it"
    assert run("free-each")["verdict"] == run("reuse-one")["verdict"] == "no-leak"
