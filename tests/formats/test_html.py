"""The HTML report, in headless Chromium."""

import html
import json
import os
import re

import pytest
from harness import BARE_CONTEXT_BYTES, INCOMPLETE, MIB
from samples import rewrite
from scenes import LEAKY, MARKUP, ROOT, SPELT, export

expect = pytest.importorskip("playwright.sync_api", reason="run tests/formats/install").expect


def mib(size):
    return f"{round(size / MIB)} MiB"


def frame(page, label):
    return page.locator("#flame").get_by_role("button", name=label)


def share_of(page, locator):
    return locator.bounding_box()["width"] / page.locator("#flame").bounding_box()["width"]


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")


def choose(page, index):
    page.locator("#view").select_option(index=index)
    page.wait_for_selector(f'body[data-view="{index}"]')


def test_leak_is_on_the_first_screen(show, leaky):
    page = show(leaky.folder)
    card = page.locator("#verdict article").first
    expect(card.locator("h2")).to_contain_text(f"LEAK{leaky.where('leak')} in train keeps 2.0 MiB")
    expect(card.locator(".here")).to_contain_text("kept.append(simtorch.zeros(MIB // 2))")
    expect(card).to_contain_text("__main__.history")
    expect(page.locator("#overview .legend")).to_contain_text("leaking 100 MiB")
    expect(page.locator("h1")).to_contain_text("simulated")
    for part in (card, page.locator(".timeline path.leak"), frame(page, "live, leaking, 100 MiB")):
        expect(part).to_be_in_viewport(ratio=0.99)


def test_healthy_run_has_nothing_red(show, healthy):
    page = show(healthy.folder)
    expect(page.locator("#verdict h2")).to_have_text("No leak.")
    expect(page.locator(".leak, .bad:visible")).to_have_count(0)


def test_flame_graph_adds_up_now_and_at_the_peak(show, leaky):
    page = show(leaky.folder)
    gpu = leaky.process.device
    expect(frame(page, f"GPU 0, {mib(gpu['total_bytes'])}")).to_be_visible()
    for name, size in (("context overhead", gpu["context_bytes"]), ("live, leaking", 100 * MIB)):
        drawn = share_of(page, frame(page, f"{name}, {mib(size)}"))
        assert drawn == pytest.approx(size / gpu["total_bytes"], abs=0.002)
    expect(frame(page, "warm_up")).to_have_count(0)

    page.locator("#moment").get_by_text("At the peak").click()
    expect(frame(page, f"GPU 0, {mib(gpu['peak_total_bytes'])}")).to_be_visible()
    expect(frame(page, f"{leaky.where('spike')} in warm_up, 300 MiB")).to_be_visible()


def test_zoom_selects_and_shows_all_frames_on_request(show, leaky):
    page = show(leaky.folder)
    weights = frame(page, f"{leaky.where('weights')}, 20 MiB")
    weights.click()
    assert share_of(page, weights) == pytest.approx(1, abs=0.002)
    expect(frame(page, "context overhead")).to_have_count(0)
    expect(page.locator("#detail .here")).to_contain_text("weights = simtorch.zeros")
    expect(page.locator("#detail .history")).to_have_attribute(
        "aria-label", re.compile("to 20 MiB")
    )
    page.keyboard.press("Escape")
    expect(frame(page, "context overhead")).to_be_visible()

    expect(frame(page, "in zeros")).to_have_count(0)
    page.get_by_text("With packages").click()
    expect(frame(page, "in zeros").first).to_be_visible()
    expect(frame(page, "simtorch_empty")).to_have_count(0)
    page.get_by_text("All frames").click()
    expect(frame(page, "simtorch_empty").first).to_be_visible()


def test_all_is_within_reach_of_the_keyboard(show, leaky):
    page = show(leaky.folder)
    stops = []
    for _ in range(25):
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.closest('[id]')?.id"))
    parts = {
        "search",
        "theme",
        "verdict",
        "overview",
        "moment",
        "frames",
        "lines",
        "pools",
        "detail",
    }
    assert parts <= set(stops)
    assert stops[: stops.index("detail")].count("flame") == 1

    frame(page, "GPU 0").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert focused(page) == f"{leaky.where('leak')} in train, 100 MiB"
    assert share_of(page, page.locator(":focus")) == pytest.approx(1, abs=0.002)
    page.keyboard.press("Escape")
    assert focused(page).startswith("GPU 0")

    page.locator(".timeline").focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#tooltip")).to_contain_text("live: 320 MiB")
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()


def test_search(show, leaky):
    page = show(leaky.folder)
    page.locator("#search").fill("TRAIN")
    expect(page.locator("#matches")).to_contain_text("Found in")
    expect(page.locator("#flame .matched.leak")).to_contain_text(f"{leaky.where('leak')} in train")
    expect(frame(page, f"{leaky.where('weights')}, 20 MiB")).to_have_class(re.compile("unmatched"))
    expect(page.locator("#lines")).not_to_contain_text(leaky.where("weights"))
    page.locator("#search").fill("(no such [thing")
    expect(page.locator("#matches")).to_contain_text("Found in 0 sites")
    page.locator("#search").fill("")
    expect(page.locator("#lines")).to_contain_text(leaky.where("weights"))


def test_peak_is_marked_where_it_was(show, leaky):
    page = show(leaky.folder)
    peak = leaky.process.device["peak_total_bytes"]
    assert peak >= BARE_CONTEXT_BYTES + 320 * MIB
    expect(page.locator(".marker.peak")).to_have_text(f"peak {mib(peak)}")
    assert float(page.locator(".marker.peak circle").get_attribute("cx")) < 100


def test_out_of_memory_and_its_fragments(show, fragmented):
    page = show(fragmented.folder)
    expect(page.locator("#verdict h2").first).to_contain_text("OUT OF MEMORY")
    expect(page.locator(".timeline .marker.bad")).to_have_text("out of memory, asking for 40 MiB")
    # 40 allocations and launches came before it, and 100 waits after.
    chart = page.locator(".timeline path.context").bounding_box()
    dot = page.locator(".timeline .marker.bad circle").bounding_box()
    across = (dot["x"] - chart["x"]) / chart["width"]
    assert across == pytest.approx(80 / 180, abs=0.05)

    segments = page.locator(".segments button")
    expect(segments).to_have_count(8)
    expect(segments.first).to_have_attribute(
        "aria-label", re.compile("20 MiB segment.* 12 MiB free")
    )
    colours = re.findall(r"--(\w+)", segments.first.get_attribute("style"))
    assert colours == ["reserve", "live", "reserve", "live", "reserve"]
    segments.first.click()
    expect(page.locator("#detail")).to_contain_text(fragmented.where("blocks"))


def test_pages_of_an_expandable_segment_are_one_segment(show, trace):
    source = "blocks = [simtorch.zeros(4 * MIB) for _ in range(10)]"
    page = show(trace(source, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True").folder)
    expect(page.locator(".segments button")).to_have_count(1)


def test_job_opens_on_the_rank_that_leaks(show, job):
    page = show(job)
    expect(page.locator("#view option:checked")).to_have_text(re.compile("rank 1 .* LEAK"))
    expect(page.locator("#verdict")).to_contain_text("rank 1 only")
    choose(page, 2)
    expect(page.locator("#footer")).to_contain_text("node2")
    expect(frame(page, "leaking")).to_have_count(0)
    page.get_by_text("Show its stacks").first.click()
    expect(page.locator("#footer")).to_contain_text("node1")


def test_list_of_ranks_switches_too(show, job):
    page = show(job)
    page.get_by_role("navigation").get_by_role("button", name="rank 0").click()
    expect(page.locator("#footer")).to_contain_text("node0")
    expect(page.locator(".process:focus")).to_have_attribute("aria-current", "true")


def test_leak_that_is_gone_at_exit_is_shown_at_the_peak(show, trace):
    page = show(trace(LEAKY.replace("75 * MIB", "1") + "history.clear()").folder)
    expect(page.get_by_label("At the peak")).to_be_checked()
    expect(frame(page, "live, leaking, 98 MiB")).to_be_visible()


def test_real_snapshot_shows_at_every_setting(show):
    page = show(ROOT / "tests/data/format-1/transformers_trainer.gmt.json")
    counts = []
    for frames in ("Your code", "With packages", "All frames"):
        page.get_by_text(frames).click()
        counts.append(page.locator(".frame").count())
    assert 0 < counts[0] < counts[1] < counts[2]


def test_switch_between_gpus(show, trace):
    source = "a, b = simtorch.zeros(5 * MIB), simtorch.zeros(50 * MIB, device=1)"
    page = show(trace(source, SIMGPU_COUNT=2).folder)
    expect(frame(page, "live, 200 MiB")).to_be_visible()
    page.locator("#device").select_option(index=0)
    expect(frame(page, "live, 20 MiB")).to_be_visible()


def test_diff(show, healthy, leaky):
    page = show(healthy.folder, leaky.folder, subcommand="diff")
    before, after = (mib(run.process.device["total_bytes"]) for run in (healthy, leaky))
    expect(page.locator("#verdict")).to_contain_text(f"from {before} to {after}")
    expect(page.locator("#verdict")).to_contain_text(f"+100 MiB, at {leaky.where('leak')}")
    expect(page.locator(".timeline")).to_have_count(2)
    expect(frame(page, f"{leaky.where('leak')} in train, 100 MiB")).to_have_class(
        re.compile("grew")
    )
    expect(frame(page, f"{leaky.where('weights')}, 12 MiB")).to_have_class(re.compile("shrank"))
    choose(page, 1)
    expect(frame(page, f"GPU 0, {before}")).to_be_visible()
    choose(page, 2)
    expect(page.locator("#verdict h2").first).to_contain_text("LEAK")


def test_diff_of_equals(show, leaky):
    page = show(leaky.folder, leaky.folder, subcommand="diff")
    expect(page.locator("#verdict")).to_contain_text("No site changed.")


def test_theme_follows_the_system_and_the_button(show, leaky):
    page = show(leaky.folder)
    body = page.locator("body")
    light = body.evaluate("body => getComputedStyle(body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light").click()
    expect(body).to_have_css("background-color", light)


def test_browser_without_its_own_base64(show, leaky):
    content = export("html", leaky.folder).replace(
        b"<body>", b"<body><script>delete Uint8Array.fromBase64</script>"
    )
    expect(show(content=content).locator("#verdict")).to_contain_text("LEAK")


def test_narrow_window_needs_no_sideways_scrolling(show, leaky):
    page = show(leaky.folder)
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_function("() => document.querySelector('.frame').offsetWidth < 420")
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_works_in_a_notebooks_sandbox(show, leaky):
    report = html.escape(export("html", leaky.folder).decode())
    frame_tag = f'<iframe sandbox="allow-scripts" width=1000 srcdoc="{report}"></iframe>'
    page = show(content=f"<body data-view>{frame_tag}".encode())
    expect(page.frame_locator("iframe").locator("#verdict")).to_contain_text("LEAK")


def test_programs_text_stays_text(show, awkward):
    page = show(awkward)
    for part in (
        "#verdict h2",
        "#verdict dl",
        "#overview",
        "#flame",
        "#lines",
        "#pools",
        "#footer",
    ):
        assert MARKUP in page.locator(part).first.text_content(), part
    assert SPELT in page.locator("#detail dl").last.text_content()
    page.locator("#flame .leak").nth(2).hover()
    assert SPELT in page.locator("#tooltip").text_content()
    expect(page.locator("img")).to_have_count(0)
    assert page.title().startswith("gpumemtrace: python")


def test_source_lines_stay_text_and_are_dropped_once_edited(show, lab):
    run = lab.python(LEAKY.replace("# @leak", f"# {MARKUP}\t\x1b"))
    page = show(run.folder)
    assert re.search(re.escape(MARKUP) + r" +\\x1b$", page.locator("#verdict .here").text_content())
    expect(page.locator("img")).to_have_count(0)
    os.utime(lab.folder / "script.py")
    expect(show(run.folder).locator(".code")).to_have_count(0)


def test_snapshot_without_highs_says_what_its_timeline_is(show, leaky, tmp_path):
    (snapshot,) = leaky.snapshots("exit")
    (gpu,) = json.loads(snapshot.read_text())["devices"]
    older = {
        key: value for key, value in gpu.items() if not key.endswith(("highs", "at_peak_bytes"))
    }
    rewrite(snapshot, tmp_path / "old.gmt.json", devices=[older], segments=[])
    page = show(tmp_path / "old.gmt.json")
    expect(page.locator("#overview")).to_contain_text("no record of the reserve")
    expect(page.locator(".timeline path.leak")).to_be_visible()
    expect(page.locator(".timeline .marker")).to_have_count(0)
    page.locator("#moment").get_by_text("At the peak").click()
    expect(page.locator("#flame .frame").first).to_contain_text("without the reserve")


def test_many_small_sites_can_be_reached(show, trace):
    page = show(trace("\n".join(f"t{i} = simtorch.empty(1000 + {i})" for i in range(400))).folder)
    frame(page, "live, ").click()
    for _ in range(2):
        frame(page, "smaller").last.click()
    frame(page, "script.py").first.click()
    expect(page.locator("#detail .here")).to_contain_text("simtorch.empty(1000")


def test_finding_that_holds_nothing_shows_its_stack(show, trace):
    page = show(
        trace("x = simtorch.empty(1)\nctypes.CDLL('libcuda.so.1').cuMemFree_v2(4096)").folder
    )
    expect(page.locator("#verdict h2").first).to_contain_text("BAD FREE")
    page.get_by_text("Show its stacks").first.click()
    expect(page.locator("#detail .here")).to_contain_text("cuMemFree_v2")


def test_page_says_why_it_has_nothing(show, lab, leaky):
    whole = export("html", leaky.folder)
    for end in (whole.index(b'id="data-shared"'), len(whole) - 100):
        expect(show(content=whole[:end]).locator("#problem")).to_contain_text("cut short")
    empty = lab.command("report", "--format", "html", lab.folder, status=INCOMPLETE).stdout
    expect(show(content=empty.encode()).locator("#problem")).to_contain_text("traced")
