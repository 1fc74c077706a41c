"""What real Rs can still reach, and what is garbage, with r/torch on the simulator's libtorch."""

import pytest
from harness import FAILING, MIB, TIMEOUT_S, only
from runtimes import said

CHECK = {"GPUMEMTRACE_CHECK": 1}
WITH_LINES = ("-e", 'source("{}", keep.source = TRUE)')


def names(process):
    return {tensor["bytes"] // MIB: tensor["name"] for tensor in process["tensors"]}


def test_ten_temporaries_are_garbage_and_not_your_data(r):
    source = """
        x <- torch_randn(64 * MIB)
        for (i in 1:10) x + x  # @temporary
        fact("allocated", cuda_allocated())
    """
    run = r.run(source, *WITH_LINES, env=CHECK)
    finding = only(run.process.findings(at="temporary"))
    assert (finding["kind"], finding["bytes"]) == ("gc-lag", run.facts["allocated"] - 64 * MIB)
    assert run.process["verdict"] == "no-leak"
    assert "64 MiB is your data" in said(run)


def test_a_leak_is_found_and_named_with_no_collection(r):
    source = """
        buffer <- new.env()
        buffer$states <- list()
        for (i in 1:40) buffer$states[[i]] <- torch_randn(4 * MIB)
    """
    leak = only(r.run(source, env=CHECK, status=FAILING).process.findings())
    assert (leak["kind"], leak["held_by"]) == ("growing", "buffer$states[[40]]")


def test_everything_is_listed_by_name(r):
    run = r.run("""
        x <- torch_randn(2 * MIB)
        model <- list(layers = list(NULL, list(weight = torch_randn(3 * MIB))))
        model$layers[[2]]$weight$accumulate(4 * MIB)
        net <- structure(function() NULL, module = list(torch_randn(5 * MIB)))
        counter <- local({ state <- torch_randn(6 * MIB); function() state })
        options(spare = torch_randn(20 * MIB))
        dropped <- torch_randn(22 * MIB)
        dropped$accumulate(24 * MIB)
        rm(dropped)
    """)
    found = names(run.process)
    assert found.pop(20).startswith(".Options")
    assert found == {
        2: "x",
        3: "model$layers[[2]]$weight",
        4: "model$layers[[2]]$weight$grad",
        5: 'attr(net, "module")[[1]]',
        6: "environment(counter)$state",
        22: None,
        24: None,
    }
    assert "46 MiB is garbage" in said(run)
    listed = " ".join(r.lab.command("report", "--buffers", run.folder).stdout.split())
    assert f"x Float 4x{2 * MIB // 16}" in listed


def test_odd_objects_are_searched_and_left_as_they_were(r):
    run = r.run("""
        cycle <- new.env(); cycle$self <- cycle
        makeActiveBinding("active", function() stop("was called"), cycle)
        delayedAssign("lazy", stop("was forced"))
        compact <- 1:1e9
        deep <- torch_randn(2 * MIB)
        for (i in 1:5000) deep <- list(deep)
        dots <- (function(...) { list(...); function() NULL })(torch_randn(3 * MIB))
        assign("a \\"b\\"\\n\\xff", torch_randn(4 * MIB))
        call <- as.call(list(as.name("f"), torch_randn(5 * MIB)))
    """)
    found = names(run.process)
    assert found[2].startswith("deep[[1]][[1]]")
    assert found[3].startswith("environment(dots)$...")
    assert found[4].startswith('a "b"')
    assert found[5] == "call[[2]]"
    assert "14 MiB is your data" in said(run)
    assert "was " not in run.stderr


def test_dump_sees_local_variables_and_changes_nothing(r):
    source = """
        main <- function() {
          mine <- torch_randn(8 * MIB)
          torch_randn(3 * MIB)
          cat("ready\\n"); flush(stdout())
          readLines("stdin", 1)
          cat(cuda_allocated() / MIB)
        }
        main()
    """
    with r.start(source) as (child, run):
        r.lab.command("dump", str(child.pid))
        dumped = only(run.read(only(run.snapshots("request"))))
        assert child.communicate("\n", timeout=TIMEOUT_S)[0] == "11"
    assert names(dumped) == {8: "(a call)$mine", 3: None}
    assert sum(site["garbage_bytes"] for site in dumped.sites(kind="tensor")) == 3 * MIB


def test_frees_on_the_autograd_thread_are_the_collectors(r):
    source = """
        x <- torch_randn(8 * MIB)
        for (pass in 1:4) {
          for (i in 1:10) x + x  # @temporary
          x$backward_and_collect(512)
        }
    """
    run = r.run(source, *WITH_LINES, env=CHECK)
    assert run.process.bytes(at="temporary", kind="tensor") == 0
    assert only(run.process.findings(at="temporary"))["kind"] == "gc-lag"


def test_a_graph_holds_what_it_saved_and_nothing_that_was_left_over(r):
    source = """
        losses <- list()
        for (i in 1:40) {
          saved <- torch_randn(2 * MIB)$square(3 * MIB)
          torch_randn(MIB)
          losses[[i]] <- saved$square(512)
        }
        rm(saved)
        fact("allocated", cuda_allocated())
    """
    run = r.run(source, env=CHECK, status=FAILING)
    leaks = run.process.findings(kind="growing", held_by="the autograd graph of losses[[40]]")
    assert len(leaks) == 2
    assert sum(site["garbage_bytes"] for site in run.process.sites(kind="tensor")) == 40 * MIB


def test_a_missing_gradient_does_not_stop_the_search(r):
    run = r.run("x <- torch_randn(2 * MIB); gradient <- x$grad; y <- x + x; rm(y)")
    assert "2.0 MiB is your data. 2.0 MiB is garbage" in said(run)


def test_what_a_hook_keeps_is_not_garbage(r):
    run = r.run("""
        x <- torch_randn(2 * MIB)
        local({ mask <- torch_randn(4 * MIB); x$register_hook(function(gradient) mask) })
        x$register_hook(function(gradient) x)
    """)
    assert names(run.process) == {2: "x", 4: "environment((kept by C++))$mask"}


def test_a_model_and_its_optimizer_have_roles_and_the_names_that_users_type(r):
    run = r.run("""
        model <- nn_sequential(nn_linear(2 * MIB), nn_linear(4 * MIB))
        optimizer <- optim_adam(nn_parameters(model))
        for (i in 1:3) {
          for (weight in nn_parameters(model)) weight$accumulate(attr(weight, "bytes"))
          optimizer$step()
        }
        rm(weight)
    """)
    tensors = [tensor for tensor in run.process["tensors"] if tensor["bytes"] == 4 * MIB]
    assert {tensor["name"]: tensor["role"] for tensor in tensors} == {
        "model$`1`$weight": "weights",
        "model$`1`$weight$grad": "gradients",
        "optimizer$state[[2]]$exp_avg": "optimizer",
        None: "other",
    }


def test_a_leak_is_held_by_its_list_and_not_by_the_loops_variable(r):
    source = """
        results <- list()
        for (i in 1:40) {
          y <- torch_randn(4 * MIB)
          results[[i]] <- y
        }
    """
    leak = only(r.run(source, env=CHECK, status=FAILING).process.findings())
    assert leak["held_by"] == "results[[39]]"


UNFINISHED = {
    "lapply": "lapply(1:3, function(i) if (i < 3) make() else quit())",
    "map": "Map(function(i) if (i < 3) make() else quit(), 1:3)",
    "arguments": "list(make(), make(), quit())",
    "loop": "for (x in list(0, make(), make())) quit()",
    "nested": "for (x in list(0, make(), make())) for (i in 1:2) eval(quote(quit()))",
}


@pytest.mark.parametrize("prepare", ["identity", "compiler::cmpfun"])
@pytest.mark.parametrize("way", UNFINISHED)
def test_what_an_unfinished_call_holds_is_not_garbage(r, way, prepare):
    run = r.run(f"""
        invisible(compiler::enableJIT(0))
        make <- function() {{ torch_randn(3 * MIB); torch_randn(4 * MIB) }}
        main <- {prepare}(function() {{ gc(); {UNFINISHED[way]} }})
        main()
    """)
    held = [tensor for tensor in run.process["tensors"] if tensor["name"]]
    assert [tensor["bytes"] for tensor in held] == [4 * MIB, 4 * MIB]
    assert all(tensor["name"].startswith("(an unfinished call)") for tensor in held)
    assert "8.0 MiB is your data" in said(run)


def test_a_stale_word_does_not_lead_the_search_through_rs_own_pages(r):
    run = r.run("""
        loss <- torch_randn(8 * MIB)$square(2 * MIB)
        filler <- as.pairlist(1:1e6)
        stale <- .Call("make_stale_word")
        stopifnot(!is.null(stale))
        rm(loss)
    """)
    assert sum(site["garbage_bytes"] for site in run.process.sites(kind="tensor")) == 10 * MIB
