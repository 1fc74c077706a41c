"""Many ranks in one report: who belongs to the job, what is merged and what stands out."""

import sys

import pytest
from harness import BARE_CONTEXT_BYTES, FAILING, FINE, MIB, find_marks, only, places
from samples import HEALTHY, LEAKED_MIB, LEAKY, TRAIN, report, rewrite, words

RANK = "rank = int(os.environ['RANK'])\n"


def launch(lab, source, ranks, **options):
    """Runs the ranks together under one launcher, as torchrun does."""
    script = lab.script(RANK + source)
    each = f"RANK=$rank WORLD_SIZE={ranks} {sys.executable} -S {script}"
    job = f"for rank in $(seq 0 {ranks - 1}); do {each} & done; wait"
    return lab.command("run", "--", "sh", "-c", job, marks=find_marks(script), **options)


@pytest.fixture
def place(lab):
    """Puts a rank's snapshot into the folder "shared", as a host of its own would."""
    snapshots = {leaks: only(lab.python(s).snapshots()) for leaks, s in enumerate([HEALTHY, LEAKY])}

    def put(rank, start, end, leaks=False, **process):
        identity = {"rank": rank, "world_size": 4, "job": "SLURM_JOB_ID=7:0", "pid": 1}
        identity |= {"host": f"node{rank}", "run": f"{rank}-{start}", "start_time": start}
        target = lab.folder / "shared" / f"{rank}-{start}.gmt.json"
        rewrite(snapshots[leaks], target, identity | process, time=end)

    return put


def members(lab, *flags):
    return [(each["rank"], each["time"]) for each in report(lab, *flags, "shared")["processes"]]


@pytest.mark.parametrize(
    ("rank", "shared"),
    [
        ("RANK", {"WORLD_SIZE": 3, "MASTER_ADDR": "head", "MASTER_PORT": 29500}),
        ("RANK", {"WORLD_SIZE": 3, "SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 1}),
        ("LOCAL_RANK", {"WORLD_SIZE": 3, "NODE_RANK": 0}),
        ("OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": "job@1"}),
        ("PMI_RANK", {"PMI_SIZE": 3}),
        ("MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE": 3}),
        ("SLURM_PROCID", {"SLURM_NTASKS": 3, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0}),
    ],
    ids=["torchrun", "torchrun-in-slurm", "lightning", "openmpi", "mpich", "mvapich", "srun"],
)
def test_ranks_of_a_launcher_that_is_not_traced_are_one_job(lab, rank, shared):
    for number in (2, 0):
        env = shared | {rank: number, "GPUMEMTRACE_DIR": "shared"}
        run = lab.native("runtime_user-shared", "free-everything", env=env)
    assert [process["rank"] for process in run.processes] == [0, 2]
    assert "only 2 of the job's 3 ranks" in lab.command("report", "shared").stdout
    assert "only 2 of the job's 3 ranks" in lab.command("check", "shared").stderr


@pytest.mark.parametrize("env", [{"RANK": "-1"}, {"RANK": "a"}, {"LOCAL_RANK": 1, "NODE_RANK": 2}])
def test_variable_that_is_not_the_rank(lab, env):
    assert lab.native("runtime_user-shared", "forget-one", env=env).process["rank"] is None


def test_equal_findings_are_merged(lab):
    run = launch(lab, TRAIN + "train(0 if rank == 2 else 2)", 4)
    assert run.stderr.count("LEAK") == 1
    assert f"in ranks 0-1, 3, {3 * LEAKED_MIB} MiB in all" in words(run.stderr)
    rows = [line.split() for line in run.stderr.splitlines() if line.startswith("rank ")]
    assert [(row[1], row[-1] == "growing") for row in rows] == [
        (str(rank), rank != 2) for rank in range(4)
    ]
    merged = only(report(lab, run.folder)["job"]["findings"])
    assert (merged["processes"], merged["bytes"]) == ([0, 1, 3], 3 * LEAKED_MIB * MIB)


def test_odd_rank_out_is_named_with_its_line(lab):
    source = """
weights = simtorch.empty(50 * MIB)
gathered = rank == 1 and simtorch.empty(25 * MIB)  # @gathered
"""
    run = launch(lab, source, 3)
    odd = f"rank 1 holds 100 MiB more than most ranks, mostly at {run.where('gathered')}"
    assert odd in words(run.stderr)
    assert report(lab, run.folder)["job"]["odd_ranks"] == [1]


@pytest.mark.parametrize("size", ["50 * MIB + rank", "50 * MIB * (1 + rank % 2)"])
def test_no_odd_rank_among_equals_or_halves(lab, size):
    run = launch(lab, f"weights = simtorch.empty({size})", 4)
    assert report(lab, run.folder)["job"]["odd_ranks"] == []


def test_contexts_on_the_wrong_gpu_are_pointed_out(lab):
    source = """
simgpu.Driver().use(0)  # @stray
weights = simtorch.empty(MIB, device=rank)
"""
    run = launch(lab, source, 3, env={"SIMGPU_COUNT": 3})
    idle = only(report(lab, run.folder)["job"]["idle_contexts"])
    assert (idle["processes"], idle["bytes"]) == ([1, 2], 2 * BARE_CONTEXT_BYTES)
    assert places([idle["user_frame"]]) == [run.marks["stray"]]
    assert f"{run.where('stray')} made 2 contexts" in words(run.stderr)
    assert "ranks 1-2" in words(run.stderr)


def test_hosts_that_share_a_folder_and_pids(lab, place):
    for rank in range(4):
        place(rank, 1000 + rank, 2000, leaks=rank == 2)
    assert members(lab) == [(rank, 2000) for rank in range(4)]
    rows = [line for line in lab.command("report", "shared").stdout.split("\n") if "node" in line]
    assert len(rows) == 4
    assert "rank 2 only" in lab.command("check", "shared", status=FAILING).stdout


@pytest.mark.parametrize(
    ("ranks", "start"),
    [(range(4), 9000), (range(4), 2001), ([0], 2001), ([1, 3], 2001)],
    ids=["later", "at-once", "one-rank-at-once", "two-ranks-at-once"],
)
def test_job_that_is_run_again_is_not_mixed_with_the_last(lab, place, ranks, start):
    for rank in range(4):
        place(rank, 1000 + rank, 2000, leaks=True)
    for rank in ranks:
        place(rank, start + rank, 9999)
    assert members(lab) == [(rank, 9999) for rank in ranks]
    assert "4 processes of earlier runs" in lab.command("check", "shared", status=FINE).stderr
    assert len(members(lab, "--all-runs")) == 4 + len(ranks)


def test_jobs_that_ran_together_are_not_mixed(lab, place):
    place(0, 1000, 2000, job="SLURM_JOB_ID=6:0")
    place(1, 1001, 2001)
    assert members(lab) == [(1, 2001)]
    assert members(lab, "--run", "0-1000") == [(0, 2000)]


def test_processes_without_ranks_are_named_with_their_host(lab, place):
    for number in range(2):
        place(None, 1000 + number, 2000, leaks=number, host=f"pod{number}", run="named")
    assert "pid 1 on pod1 only" in lab.command("check", "shared", status=FAILING).stdout


def test_table_of_a_large_job_is_cut_to_what_matters(lab, place):
    for rank in range(64):
        place(rank, 1000, 2000, leaks=rank == 41, world_size=64)
    lines = lab.command("report", "shared").stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("rank ")] == [*"0123", "41"]
    assert "59 more" in lines
    assert lab.command("report", "--all", "shared").stdout.count("node") == 64


def test_each_command_of_an_interactive_shell_is_a_run(lab):
    script = lab.script(HEALTHY)
    typed = f"{sys.executable} -S {script}; " * 2 + "exit"
    terminal = f"import pty; pty.spawn(['bash', '--norc', '-ic', {typed!r}])"
    run = lab.run(sys.executable, "-c", terminal)
    assert (len(run.snapshots("exit")), len(run.processes)) == (2, 1)


def test_processes_that_ran_in_turn_are_not_added_up(lab):
    source = """
        import subprocess
        x = simtorch.empty(int(sys.argv[1]) * MIB // 4)
        if sys.argv[2:]:
            subprocess.run([sys.executable, "-S", __file__, *sys.argv[2:]], check=True)
    """
    start = f"{sys.executable} -S {lab.script(source)}"
    text = words(lab.command("run", "--", "sh", "-c", f"{start} 100; {start} 200; true").stderr)
    assert "at once 718 MiB 200 MiB" in text
    assert "Of the 718 MiB" in text
    text = words(lab.command("run", "--", "sh", "-c", f"{start} 300; {start} 20 40; true").stderr)
    assert "at once 1096 MiB 60 MiB" in text
    assert "only the 2 that ran together" in text
    text = words(lab.command("run", "--", "sh", "-c", f"{start} 20 40").stderr)
    assert "all 1096 MiB 60 MiB" in text


@pytest.mark.parametrize("imports", [True, False])
def test_worker_that_imports_memory_is_not_said_to_have_had_none(lab, imports):
    source = f"""
        cu = simgpu.Driver()
        cu.use()
        if {imports}:
            cu.call("cuMemFree_v2", cu.get("cuExternalMemoryGetMappedBuffer", 1, wides(0, MIB)))
    """
    assert ("never held any data" in words(lab.python(source, env={"RANK": 0}).stderr)) != imports
