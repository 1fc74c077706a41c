"""Real Rs, with r/torch on the simulator's libtorch."""

import signal

import pytest
from harness import BARE_CONTEXT_BYTES, FAILING, MIB, TIMEOUT_S, functions, only, places
from runtimes import install_package, said

CHECK = {"GPUMEMTRACE_CHECK": 1}
NO_SEARCH = {"GPUMEMTRACE_HOLDERS": 0}
WITH_LINES = ("-e", 'source("{}", keep.source = TRUE)')


def test_after_rm_and_gc_the_report_says_where_the_memory_still_is(r):
    source = """
        x <- torch_randn(400 * MIB)
        rm(x)
        invisible(gc())
    """
    run = r.run(source, env=CHECK)
    device = run.process.device
    assert run.process["language"] == "r"
    assert (device["live_bytes"], device["unexplained_bytes"]) == (0, 0)
    assert run.process.pool("torch")["reserved_bytes"] == 400 * MIB
    assert device["context_bytes"] >= BARE_CONTEXT_BYTES
    assert run.process.findings() == run.process["inconclusive"] == []
    report = said(run)
    assert "No leak." in report
    assert "none is your data" in report
    assert "torch_randn(400 * MIB) at top level" in report
    assert "400 MiB torch: a cache, all of it releasable" in report

    assert "cuda_empty_cache() would give 400 MiB back" in report
    after = r.run(source + "    cuda_empty_cache()\n")
    assert after.process.device["total_bytes"] == device["total_bytes"] - 400 * MIB


def test_after_rm_alone_it_is_garbage(r):
    run = r.run("x <- torch_randn(400 * MIB); rm(x)")
    assert run.process.device["live_bytes"] == 400 * MIB
    assert "none is your data. 400 MiB is garbage" in said(run)
    assert "gc() would free 400 MiB" in said(run)
    blind = r.run("x <- torch_randn(400 * MIB); rm(x)", env=NO_SEARCH)
    assert "dropped but not yet collected. Call gc() to see what is really kept" in said(blind)
    followed = r.run("x <- torch_randn(400 * MIB); rm(x); invisible(gc())")
    assert followed.process.device["live_bytes"] == 0


def test_without_lines_there_are_names_and_calls(r):
    run = r.run(
        """
        model <- list(forward = function(n) {
          list(torch::torch_randn(n * MIB), torch_randn(bytes = 512))
        })
        train <- function() lapply(3, function(n) model$forward(n))
        kept <- train()
        built <- lapply(1:5, function(n) do.call("torch_randn", list(n * 1024)))
        fact("allocated", cuda_allocated())
        """
    )
    assert run.process.device["live_bytes"] == run.facts["allocated"]
    stack = only(run.process.sites(bytes=3 * MIB))["stack"]
    assert [
        (frame["function"], frame["file"]) for frame in stack if "<" in (frame["file"] or "")
    ] == [
        ("cpp_empty", "<package torch>"),
        ("torch::torch_randn", "<package torch>"),
        ("model$forward", "<torch::torch_randn(n * MIB)>"),
        ("FUN", "<model$forward(n)>"),
        ("lapply", "<package base>"),
        ("train", "<lapply(3, ...)>"),
        ("top-level scope", "<train()>"),
    ]
    assert "3.0 MiB 1 tensor, torch::torch_randn(n * MIB) in model$forward" in said(run)
    assert "512 B 1 tensor, torch_randn(bytes = 512) in model$forward" in said(run)
    assert "5 tensors, torch_randn(...) in FUN" in said(run)
    assert "keep.source = TRUE" in only(run.process["notes"])


@pytest.mark.parametrize("compile_", ["identity", "compiler::cmpfun"])
def test_lines_where_r_keeps_them(r, compile_):
    run = r.run(
        f"""
        compiler::enableJIT(0)
        forces <- {compile_}(function(x) {{
          force(x)
        }})
        step <- {compile_}(function() {{
          a <- torch_randn(2 * MIB)  # @plain
          b <- a + a  # @operator
          c <- forces(torch_randn(3 * MIB))  # @argument
          with_no_grad({{
            NULL
            d <- torch_randn(4 * MIB)  # @braces
          }})
          e <- with_no_grad(torch_randn(5 * MIB))  # @bare
          list(a, b, c, d, e)
        }})
        kept <- step()  # @called
        """,
        *WITH_LINES,
    )
    sizes = {"plain": 2, "operator": 2, "argument": 3, "braces": 4, "bare": 5}
    for mark, size in sizes.items():
        assert f"{size}.0 MiB 1 tensor, {run.where(mark)} in step" in said(run)
    stack = only(run.process.sites(at="plain", kind="tensor"))["stack"]
    lines = [place for place in places(stack) if place[0] == "script.R"]
    assert lines == [run.marks["plain"], run.marks["called"]]
    assert run.process["notes"] == []


def test_backward_on_a_worker_is_under_the_line_that_called_it(r):
    run = r.run(
        """
        loss <- torch_randn(512)
        first <- function() loss$backward(2 * MIB)  # @first
        second <- function() loss$backward(4 * MIB)  # @second
        kept <- list(first(), second(), first(), first())
        """,
        *WITH_LINES,
    )
    assert run.process.bytes(at="first", kind="tensor") == 6 * MIB
    stack = only(run.process.sites(at="second", kind="tensor"))["stack"]
    assert any("MulBackward0" in name for name in functions(stack))
    assert f"4 tensors, {run.where('first')} in first and 1 more line, held by kept " in said(run)


def test_the_first_gradient_is_under_that_line_too(r):
    run = r.run("invisible(torch_randn(MIB)$backward(MIB))  # @backward", *WITH_LINES)
    first = only([site for site in run.process["peak_sites"] if site["bytes"] == 512])
    assert run.marks["backward"] in places(first["stack"])


def test_an_operator_is_shown_as_it_was_written(r):
    run = r.run("x <- torch_randn(2 * MIB); y <- x + (x + 1)")
    assert "1 tensor, x + (x + 1) at top level" in said(run)


@pytest.mark.parametrize("call", ["model", 'attr(model, "module")$forward'])
def test_a_module_is_recognised_however_it_is_called(r, call):
    run = r.run(
        f"""
        model <- nn_module(
          initialize = function() self$weight <- torch_randn(2 * MIB),
          forward = function(x) x + x
        )()
        y <- {call}(torch_randn(300 * MIB))
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
        status=1,
    )
    assert "asked for 300 MiB and did not get it, in a forward pass" in said(run)
    assert only(run.process.sites(bytes=2 * MIB, kind="tensor"))["role"] == "weights"
    argument = only(run.process.sites(bytes=300 * MIB, kind="tensor"))
    assert "(forward pass)" not in functions(argument["stack"])


def test_the_layers_of_one_call_are_no_leak(r):
    source = """
        model <- do.call(nn_sequential, lapply(1:40, function(i) nn_linear(MIB)))
        y <- model(torch_randn(4 * MIB))
    """
    assert r.run(source, env=CHECK).process["verdict"] == "no-leak"


LOOP = """
    x <- torch_randn(8 * MIB)
    results <- list()
    invisible(gc())
    for (i in 1:{passes}) {{
      {body}  # @body
      {collect}
    }}
"""
KEEP = "results[[i]] <- x + x"


def loop(r, body, collect="", passes=60, after="", **options):
    """With the collections as the only evidence."""
    source = LOOP.format(body=body, collect=collect, passes=passes) + f"    {after}\n"
    return r.run(source, *WITH_LINES, env=CHECK | NO_SEARCH, **options)


def test_temporaries_are_gc_lag(r):
    run = loop(r, "y <- x + x", "if (i %% 25 == 0) gc(full = FALSE)")
    finding = only(run.process.findings())
    assert finding == only(run.process.findings(at="body", kind="gc-lag"))
    assert 20 * 8 * MIB <= finding["bytes"] <= 25 * 8 * MIB
    assert "gc()" in finding["fix"]


@pytest.mark.parametrize("collect", ["", "if (i %% 5 == 0) gc(full = FALSE)"])
def test_growth_that_no_full_collection_has_seen_is_inconclusive(r, collect):
    run = loop(r, KEEP, collect)
    assert run.process.findings() == []
    assert "gc() before the end" in only(run.process["inconclusive"])["fix"]


@pytest.mark.parametrize(
    ("collect", "after"), [("if (i %% 25 == 0) gc()", ""), ("", "invisible(gc())")]
)
def test_what_survives_gc_is_a_leak(r, collect, after):
    run = loop(r, KEEP, collect, after=after, status=FAILING)
    leak = only(run.process.findings(at="body", kind="growing"))
    assert leak["bytes"] == 60 * 8 * MIB
    assert "x$item()" in leak["fix"]


@pytest.mark.parametrize(
    "body", ["results[[i %% 3 + 1]] <- x + x", "results[[i]] <- (x + x)$item()"]
)
def test_following_the_fix_ends_the_leak(r, body):
    assert loop(r, body, "gc()").process["verdict"] == "no-leak"


def test_a_full_collection_is_recognised_by_its_finalizers_too(r):
    """As when libR calls its own functions directly. Here the collection is not a full one."""
    pretend = "(function(full) gc(full = FALSE))"
    collect = (
        f"torch_randn(512); if (i == 60) {{ f <- {pretend}; environment(f) <- .BaseNamespaceEnv; "
    )
    assert loop(r, KEEP, collect + "f(TRUE) }", status=FAILING).process.findings(kind="growing")


def test_enough_partial_collections_include_a_full_one(r):
    collect = "x + x; gc(full = FALSE)"
    run = loop(r, "results[[i]] <- torch_randn(4096)", collect, passes=700, status=FAILING)
    assert only(run.process.findings(kind="growing")) == only(run.process.findings(at="body"))


def test_old_garbage_is_no_leak(r):
    run = loop(r, "y <- torch_randn(MIB)", "gc(full = FALSE); gc(full = FALSE)", passes=300)
    assert run.process.findings(kind="growing") == []


def test_the_report_is_ahead_of_finalizers_that_run_at_exit(r):
    run = r.run("x <- torch_randn(8 * MIB, free_at_exit = TRUE)", env=CHECK)
    assert run.process.bytes(kind="tensor") == 8 * MIB


def test_out_of_memory(r):
    run = r.run(
        """
        held <- torch_randn(300 * MIB)
        try(torch_randn(400 * MIB))
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
    )
    assert "OUT OF MEMORY torch_randn(400 * MIB) at top level asked for 400 MiB" in said(run)


def test_results_that_fill_the_gpu_get_advice_in_rs_words(r):
    source = "results <- list(); for (i in 1:100) results[[i]] <- torch_randn(20 * MIB)"
    run = r.run(source, env={"SIMGPU_CAPACITY_MIB": 1024}, status=1)
    assert "keeping as.array() of what torch_randn(20 * MIB) at top level makes" in said(run)


def test_sigusr1_stays_rs_and_dump_needs_none(r):
    source = """
        x <- torch_randn(8 * MIB)
        cat("ready\\n"); flush(stdout())
        repeat Sys.sleep(0.05)
    """
    with r.start(source) as (child, run):
        r.lab.command("dump", str(child.pid))
        assert only(run.read(only(run.snapshots("request")))).bytes(kind="tensor") == 8 * MIB
        child.send_signal(signal.SIGUSR1)
        assert child.wait(TIMEOUT_S) == 2
    assert (r.lab.folder / ".RData").exists()
    assert run.snapshots("signal") == []


def test_a_package_with_source_references_is_not_blamed(r, tmp_path):
    package = tmp_path / "layers"
    (package / "R").mkdir(parents=True)
    (package / "DESCRIPTION").write_text("Package: layers\nVersion: 1.0\nKeepSource: yes\n")
    (package / "NAMESPACE").write_text("export(dense)\n")
    (package / "R" / "dense.R").write_text("dense <- function(n) {\n  torch::torch_randn(n)\n}\n")
    (tmp_path / "library").mkdir()
    install_package(r.installation.argv[0], package, tmp_path / "library")
    run = r.run(
        """
        library(layers, lib.loc = "library")
        stopifnot(!is.null(attr(dense, "srcref")))
        stopifnot(nzchar(attr(attr(dense, "srcref"), "srcfile")$filename))
        x <- dense(2 * MIB)  # @made
        """,
        *WITH_LINES,
    )
    assert f"2.0 MiB 1 tensor, {run.where('made')}," in said(run)


def test_deep_recursion_and_odd_calls(r):
    run = r.run(
        """
        down <- function(n) if (n) down(n - 1) else torch_randn(2 * MIB)
        deep <- down(400)
        name <- strrep("long", 1000)
        assign(name, function(...) torch_randn(3 * MIB))
        long <- eval(as.call(c(as.name(name), as.list(1:5000))))
        odd <- (function(x, ...) torch_randn(4 * MIB))(, NA, NULL, -1.5, quote(`a b`), 1:1e9)
        """
    )
    assert "2.0 MiB 1 tensor, torch_randn(2 * MIB) in down" in said(run)
    assert "3.0 MiB 1 tensor, torch_randn(3 * MIB) in longlong" in said(run)
    assert "4.0 MiB 1 tensor, torch_randn(4 * MIB) in <anonymous>" in said(run)


def test_forked_workers_report_their_own_lines(r):
    run = r.run(
        """
        work <- function(n) {
          x <- torch_randn(n * MIB)  # @made
          n
        }
        stopifnot(identical(parallel::mclapply(2:3, work, mc.cores = 2), list(2L, 3L)))
        """,
        *WITH_LINES,
    )
    assert sorted(process.bytes(at="made", kind="tensor") for process in run.processes) == [
        2 * MIB,
        3 * MIB,
    ]


def test_a_ring_that_was_last_collected_as_it_filled_is_no_leak(r):
    run = loop(r, "results[[i %% 30 + 1]] <- x + x", "if (i == 30) gc()")
    assert run.process.findings(kind="growing") == []
    assert "of which 240 MiB outlived a full collection" in said(run)
