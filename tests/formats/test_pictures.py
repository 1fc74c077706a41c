"""The HTML report's pictures of roles, steps and modules, most of them from a real GPU."""

import gzip
import json
import re

import pytest
from harness import MIB
from scenes import FAILURE, MARKUP, TRAINING, roles_of

expect = pytest.importorskip("playwright.sync_api", reason="run tests/formats/install").expect

# The classes of the picture's bands on a vertical line through an element, and their heights.
CUT = """element => {
    const box = element.getBBox(), chart = element.ownerSVGElement, heights = {};
    const x = box.x + box.width / 2;
    const paths = [...chart.querySelectorAll(":scope > path:not(.unlisted)")];
    const crossed = paths.filter((path) => {
        const { x: left, width } = path.getBBox();
        return left <= x && x <= left + width;
    });
    for (let y = 0.05; y < chart.viewBox.baseVal.height; y += 0.25) {
        const path = crossed.find((one) => one.isPointInFill(new DOMPoint(x, y)));
        const role = path && [...path.classList].find((name) => !/life|steady/.test(name));
        if (role) heights[role] = (heights[role] ?? 0) + 0.25;
    }
    return heights;
}"""


def shares(sizes):
    return {name: size / sum(sizes.values()) for name, size in sizes.items()}


def check_cut(marker, roles):
    heights = marker.evaluate(CUT)
    drawn = shares({role: heights.get(role.replace("other", "live"), 0) for role in roles})
    assert drawn == pytest.approx(shares(roles), abs=0.02)


def module_rows(page):
    rows = page.locator(".module").evaluate_all(
        "rows => rows.map((row) => [row.querySelector('code'), row.lastChild])"
        ".map((parts) => parts.map((part) => part.textContent))"
    )
    return dict(rows)


def edited(path, folder, edit):
    content = json.loads(gzip.decompress(path.read_bytes()))
    edit(content)
    (folder / "edited.gmt.json").write_text(json.dumps(content))
    return folder / "edited.gmt.json"


def test_the_step_is_as_high_as_each_role_at_the_peak(show):
    page = show(TRAINING)
    expect(page.get_by_label("At the peak", exact=True)).to_be_checked()
    check_cut(page.locator(".climax circle"), roles_of(TRAINING, "peak_bytes"))
    expect(page.locator(".phase")).to_have_text(
        ["forward pass", "backward pass", re.compile("optimizer")]
    )


def test_the_timeline_is_stacked_by_role(show):
    page = show(TRAINING)
    check_cut(page.locator(".timeline .peak circle"), roles_of(TRAINING, "peak_bytes"))
    expect(page.locator(".account tr", has_text="gradients")).to_have_text(re.compile("432 MiB0 B"))
    page.locator(".timeline").focus()
    expect(page.locator("#tooltip")).to_contain_text("optimizer state: 864 MiB")


def test_a_band_tells_its_life_and_leads_to_its_stack(show):
    page = show(TRAINING)
    band = page.locator(".life.activations[aria-label*=LlamaMLP]").first
    expect(band).to_have_attribute(
        "aria-label", re.compile("made before the backward pass, and freed in the backward pass")
    )
    band.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_contain_text("model.layers.*.mlp (LlamaMLP)")
    page.keyboard.press("ArrowUp")
    expect(band).not_to_be_focused()
    expect(page.locator(".life:focus")).to_have_count(1)


def test_a_failure_opens_on_its_step_and_its_advice(show):
    page = show(FAILURE)
    expect(page.get_by_label("At the failure", exact=True)).to_be_checked()
    advice = page.locator(".advice li")
    expect(advice).to_contain_text(["gradient_checkpointing=True", "per_device_train_batch_size"])
    for part in (advice.first, page.locator(".refused"), page.get_by_text("limit 4096 MiB")):
        expect(part).to_be_in_viewport(ratio=0.99)
    refused, limit = (page.locator(part).bounding_box() for part in (".refused", ".ceiling line"))
    assert refused["y"] < limit["y"] < refused["y"] + refused["height"]
    check_cut(page.locator(".refused"), {"activations": 2815, "weights": 1017, "workspace": 32})
    expect(page.locator(".frame").first).to_have_attribute("aria-label", "GPU 0, 4712 MiB")


def test_a_failure_comes_before_the_leak_that_led_to_it(show, trace):
    source = """
    kept = []
    try:
        while True:
            kept.append(simtorch.zeros(MIB // 2))
    except simtorch.OutOfMemoryError:
        pass
    """
    page = show(trace(source, SIMGPU_CAPACITY_MIB=790).folder)
    expect(page.locator("#verdict .tag")).to_have_text(["OUT OF MEMORY", "LEAK"])
    expect(page.locator(".advice li").first).to_be_visible()
    expect(page.get_by_label("At the failure", exact=True)).to_be_checked()


def test_modules_have_their_weights_their_state_and_their_activations(show):
    page = show(TRAINING)
    # 8 layers of 1024 by 3072 floats, and Adam's two more of each.
    rows = module_rows(page)
    assert (rows["down_proj"], rows["mlp"]) == ("288 MiB", f"{3 * 288 + 1792} MiB")
    expect(page.locator(".module", has_text="layers.*")).to_contain_text("LlamaDecoderLayer")
    page.locator("#moment").get_by_text("Now").click()
    assert module_rows(page)["down_proj"] == "384 MiB"
    row = page.locator("#tensors tr", has_text="layers.*.mlp.up_proj.weight.grad")
    expect(row).to_contain_text("float32 [3072, 1024]8 \u00d7 12 MiB96 MiB")


def test_a_model_that_another_object_holds_has_the_same_modules(show, tmp_path):
    def move(content):
        for tensor in content["tensors"]:
            name = tensor.get("name", "")
            tensor["name"] = name.replace("__main__.model.", "fit() local trainer.model.")

    assert module_rows(show(edited(TRAINING, tmp_path, move))) == module_rows(show(TRAINING))


def test_flame_graph_folds_wrappers_and_inverts(show):
    page = show(FAILURE)
    page.get_by_text("With packages").click()
    expect(page.locator(".frame[aria-label*='in compute_loss']").first).to_be_visible()
    expect(page.locator(".frame[aria-label*=_call_impl]")).to_have_count(0)

    def top_of(label):
        return page.locator(f".frame.activations[aria-label*='{label}']").first.bounding_box()["y"]

    assert top_of("oom_in_lora_trainer.py:18") < top_of("linear.py")
    page.get_by_text("Inverted").click()
    assert top_of("linear.py") < top_of("oom_in_lora_trainer.py:18")
    page.get_by_text("All frames").click()
    expect(page.locator(".frame[aria-label*=_call_impl]").first).to_be_attached()


@pytest.mark.parametrize("path", [TRAINING, FAILURE])
def test_narrow_window(show, path):
    page = show(path)
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_function("() => document.querySelector('.step').viewBox.baseVal.width < 420")
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_without_the_record_the_timeline_says_what_it_does_not_know(show, tmp_path):
    def forget(content):
        del content["episodes"], content["devices"][0]["high_shares"]

    page = show(edited(TRAINING, tmp_path, forget))
    expect(page.locator("#step")).to_be_hidden()
    expect(page.locator("#overview")).to_contain_text("not recorded by role")
    expect(show(TRAINING).locator("#overview")).not_to_contain_text("not recorded by role")


def test_names_stay_text_and_wild_numbers_do_no_harm(show, tmp_path):
    def spoil(content):
        for site in content["sites"]:
            site |= {"module_path": MARKUP, "module_class": MARKUP}
        for tensor in content["tensors"]:
            tensor["name"] = MARKUP
        (episode,) = content["episodes"]
        episode |= {"changes": 2**20, "climax": 2**31, "backward_first": 2**32 - 1}
        episode["lives"][2:4] = [2**32 - 1, 1]
        content["devices"][0]["high_shares"][1] = 2**32 - 1

    page = show(edited(TRAINING, tmp_path, spoil))
    expect(page.locator("#problem")).to_be_hidden()
    for part in ("#modules", "#tensors", "#flame"):
        assert MARKUP[:9] in page.locator(part).text_content(), part
    expect(page.locator("img")).to_have_count(0)


def test_a_traced_peak_that_is_long_past_is_drawn(show, trace):
    run = trace(
        """
        kept = simtorch.zeros(MIB)
        both = simtorch.zeros(10 * MIB), simtorch.zeros(5 * MIB)  # @peak
        del both
        for _ in range(10_000):
            simtorch.empty(MIB)
        """
    )
    page = show(run.folder)
    assert run.process.device["peak_live_bytes"] == 64 * MIB
    expect(page.locator(".climax")).to_have_text("peak 64 MiB")
    expect(page.locator(f".life[aria-label*='{run.where('peak')}']")).to_have_count(2)
