"""The size of the HTML report of 100,000 sites, and how long Chromium takes to show it.

    html_report.py [--build build] [--sites 100000] [--keep FILE]

The snapshot is made up, and harder than a real one: each site has a line of its own, a stack of 30
frames whose innermost 10 are drawn at random from 5,000, a history that changes in 8 windows, and
a block in a segment. The targets are 20 MB and 3 s. tests/formats/install provides the browser.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

WINDOWS, CHANGES = 64, 8
LIBRARY_FRAMES, LINES_PER_FILE = 5000, 200
SEGMENT_BYTES = 2 << 20
REPEATS = 5
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Stacks:
    def __init__(self):
        self.frames, self.rows = [], []

    def frame(self, function, file, line):
        self.frames.append({"function": function, "file": file, "line": line})
        return len(self.frames) - 1

    def push(self, stack, *frames):
        for frame in frames:
            self.rows += [frame, stack]
            stack = len(self.rows) // 2 - 1
        return stack


def history(size):
    floors = [size] * WINDOWS
    for window in random.sample(range(WINDOWS - 1), CHANGES // 2):
        floors[window] = random.randrange(size // 512) * 512
    return floors


def make_snapshot(count, folder):
    random.seed(1)
    stacks = Stacks()
    library = [
        stacks.frame(f"forward_{i}", f"/env/site-packages/torch/nn/m{i % 300}.py", i)
        for i in range(LIBRARY_FRAMES)
    ]
    trunk = stacks.push(None, *library[:10])
    sites, buffers, segments = [], [], []
    address = end = 1 << 46
    for number in range(count):
        line = number % LINES_PER_FILE + 1
        file = folder / f"part{number // LINES_PER_FILE}.py"
        if line == 1:
            lines = (f"x{i} = layer(x, {random.random()})\n" for i in range(LINES_PER_FILE))
            file.write_text("".join(lines))
            branch = stacks.push(trunk, *random.sample(library, 9))
        own = stacks.frame(f"block_{number // 20}", str(file), line)
        stack = stacks.push(branch, own, *random.sample(library, 10))
        size = random.randint(1, 400) * 512
        held = {"bytes": size, "count": 1, "peak_bytes": size, "peak_count": 1, "allocations": 5}
        place = {"kind": "tensor", "device": 0, "pool": 0, "stack": stack}
        sites.append(place | held | {"floors": history(size)})
        if address + size > end:
            segments += [end, SEGMENT_BYTES, 0]
            address, end = end, end + SEGMENT_BYTES
        buffers += [address, size, 1000, number]
        address += size

    live, total = sum(site["bytes"] for site in sites), len(segments) // 3 * SEGMENT_BYTES
    device = {"uuid": "GPU-0", "ordinal": 0, "source": "kernel", "total_bytes": total}
    highs = {"total_highs": total, "live_highs": live, "context_highs": 0}
    pool = {"name": "torch", "kind": "cache", "device": 0}
    process = {"pid": 1, "host": "host", "run": "run", "command": "python train.py"}
    return {
        "format": "gpumemtrace-snapshot",
        "version": 1,
        "process": process | {"start_time": time.time(), "language": "python"},
        "time": time.time(),
        "trigger": "exit",
        "ending": "exit",
        "events": WINDOWS << 16,
        "window_events": 1 << 16,
        "window_ms": list(range(0, WINDOWS * 1000, 1000)),
        "last_event_ms": WINDOWS * 1000,
        "devices": [device | {name: [size] * WINDOWS for name, size in highs.items()}],
        "pools": [pool | {"reserved_bytes": total, "live_bytes": live}],
        "sites": sites,
        "frames": stacks.frames,
        "stacks": stacks.rows,
        "buffers": buffers,
        "segments": segments,
    }


def timed(page, action, selector):
    """Seconds until the selector matches and the page has been painted."""
    start = time.perf_counter()
    action()
    page.wait_for_selector(selector)
    page.evaluate(PAINTED)
    return time.perf_counter() - start


def processor_seconds(page):
    """Of the tab's process so far, which a busy machine distorts less than the time on the wall."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def visit(browser, report):
    page = browser.new_page(viewport={"width": 1360, "height": 850})
    seconds = [
        timed(page, lambda: page.goto(report.as_uri()), "body[data-view] .frame"),
        processor_seconds(page),
        timed(page, lambda: page.fill("#search", "block_3"), "#matches:not(:empty)"),
        timed(page, lambda: page.click("#frames label:last-child"), ".frame:has-text('forward_')"),
    ]
    page.close()
    return seconds


def measure(command, browser, count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        snapshot, report = folder / "big.gmt.json", folder / "report.html"
        snapshot.write_text(json.dumps(make_snapshot(count, folder), separators=(",", ":")))
        start = time.perf_counter()
        subprocess.run([command, "report", "--output", report, snapshot], check=True)
        written = time.perf_counter() - start
        visits = [visit(browser, report) for _ in range(REPEATS)]
        return report.read_bytes(), written, [statistics.median(row) for row in zip(*visits)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--sites", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="save the large report there")
    arguments = parser.parse_args()

    print("   sites     MB  write s  open s  its CPU s  search s  all frames s")
    openings = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (100, arguments.sites):
            content, written, seconds = measure(arguments.build / "src/gpumemtrace", browser, count)
            opened, used, searched, redrawn = seconds
            openings.append(opened)
            row = f"{count:8}{len(content) / 1e6:7.1f}{written:9.2f}"
            print(f"{row}{opened:8.2f}{used:11.2f}{searched:10.2f}{redrawn:14.2f}", flush=True)
    print(f"opening takes {openings[1] / openings[0]:.1f}x as long as with 100 sites")
    if arguments.keep:
        arguments.keep.write_bytes(content)


if __name__ == "__main__":
    main()
