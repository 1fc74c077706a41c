"""Roles, names and advice with a real CPU build of PyTorch, whose tensors pass for a GPU's."""

import os
import subprocess
import sys

import pytest
from advice import PLAIN_CASES, arguments, follow
from harness import HERE, LIBRARY, SIMULATOR, Lab, only
from roles import check_against_memtracker, check_way

PROGRAMS = HERE.parent / "gpu" / "programs"
PYTHON = os.environ.get("GPUMEMTRACE_TEST_TORCH") or sys.executable


class Host(Lab):
    timeout_s = 300

    def environment(self, library, kernel, old_driver):
        preloads = [library, SIMULATOR / "libc10_cuda_on_host.so"] if library else []
        return {
            "PATH": os.environ["PATH"],
            "LD_PRELOAD": ":".join(map(str, preloads)),
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
        }


@pytest.fixture(scope="module")
def _torch():
    question = "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))"
    if subprocess.run([PYTHON, "-c", question], check=False).returncode:
        pytest.skip("GPUMEMTRACE_TEST_TORCH is not an interpreter with torch")


@pytest.fixture
def host(tmp_path, _torch):
    return Host(tmp_path)


@pytest.fixture
def train(host):
    def train(model, way, library=LIBRARY, status=0):
        program, env = PROGRAMS / "training.py", {"GPUMEMTRACE_CHECKPOINT": 1}
        return host.run(PYTHON, program, model, way, library=library, status=status, env=env)

    return train


def test_a_transformer_agrees_with_memtracker_and_has_names(train):
    process = check_against_memtracker(train, "transformer")
    tensors = {tensor["name"]: tensor for tensor in process["tensors"]}
    for name, role in [
        ("__main__.kept[0].head.weight", "weights"),
        ("__main__.kept[0].head.weight.grad", "gradients"),
        ("__main__.kept[1].state[head.weight]['exp_avg']", "optimizer"),
    ]:
        found = tensors[name]
        assert (found["role"], found["shape"], found["dtype"]) == (role, [512, 256], "float32")
    modules = {(site["module"], site["module_class"]) for site in process["peak_sites"]}
    assert ("layers.*", "TransformerEncoderLayer") in modules
    assert only(list({site["held_by"][:16] for site in process.sites(role="optimizer")})) == (
        "__main__.kept[1]"
    )


def test_a_module_may_have_the_name_of_a_builtin_type(host):
    program = """if True:
        import torch
        class cell(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(512, 512))
            def forward(self, x):
                return x @ self.weight
        model = cell()
        kept = model(torch.ones(512, 512))
    """
    sites = host.run(PYTHON, "-c", program).process["peak_sites"]
    assert "cell" in {site["module_class"] for site in sites}


def test_a_failure_is_described_without_running_the_programs_code(host):
    program = """if True:
        import torch
        calls = []
        class Fields(dict):
            def __len__(self):
                return calls.append("len") or 1
        class Net(torch.nn.Linear):
            def forward(self, x):
                generation_config = type("Config", (), {})()
                generation_config.__dict__ = Fields()
                return torch.empty(1 << 28)
        model = Net(512, 512)
        optimizer = torch.optim.Adam(model.parameters())
        optimizer.param_groups.append({"params": model.parameters()})
        try:
            model(torch.ones(8, 512))
        except RuntimeError:
            print(calls, len(list(optimizer.param_groups[1]["params"])))
    """
    run = host.run(PYTHON, "-c", program, env={"SIMTORCH_LIMIT_MIB": 64})
    assert run.stdout == "[] 2\n"
    failure = only([one for one in run.process["findings"] if "at_failure" in one])
    roles = {role["role"]: role["bytes"] for role in failure["at_failure"]["roles"]}
    assert roles["weights"] >= 1 << 20


def test_a_convolutional_network_agrees_with_memtracker(train):
    check_against_memtracker(train, "convolutional")


@pytest.mark.parametrize("way", ["local", "killed", "autocast", "checkpoint", "ddp"])
def test_each_way_of_training(train, way):
    check_way(train, way)


@pytest.mark.parametrize("case", PLAIN_CASES)
def test_advice_works(host, case):
    def run_case(change, env):
        env = env | {"SIMTORCH_LIMIT_MIB": env["LIMIT_MIB"] or None}
        return host.run(PYTHON, PROGRAMS / "out_of_memory.py", *arguments(case, change), env=env)

    follow(run_case, *PLAIN_CASES[case])
