import json

import pytest
from harness import COMMAND, Lab
from samples import rewrite
from scenes import AWKWARD, FRAGMENTED, HEALTHY, LEAKY, export, tool

RAW_BYTE = 0x10FE00


@pytest.fixture(scope="session", autouse=True)
def _built():
    if not COMMAND.exists():
        pytest.exit(f"{COMMAND} is missing: build first, or set GPUMEMTRACE_BUILD", returncode=2)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    return lambda source, **env: Lab(tmp_path_factory.mktemp("run")).python(source, env=env)


@pytest.fixture(scope="session")
def leaky(trace):
    return trace(LEAKY)


@pytest.fixture(scope="session")
def healthy(trace):
    return trace(HEALTHY)


@pytest.fixture(scope="session")
def fragmented(trace):
    return trace(FRAGMENTED, SIMGPU_CAPACITY_MIB=790)


@pytest.fixture(scope="session")
def job(tmp_path_factory, leaky, healthy):
    """A folder of three ranks with the same pid, on hosts of their own. Rank 1 leaks."""
    folder = tmp_path_factory.mktemp("job")
    for rank, run in enumerate([healthy, leaky, healthy]):
        process = {"rank": rank, "world_size": 3, "pid": 7, "host": f"node{rank}", "run": "job"}
        rewrite(run.snapshots("exit")[0], folder / f"{rank}.gmt.json", process)
    return folder


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, leaky):
    """The leaky snapshot with AWKWARD in every text that comes from the program or its machine."""
    text = AWKWARD.decode(errors="surrogateescape").replace("\udcff", chr(RAW_BYTE + 0xFF))
    content = json.loads(leaky.snapshots("exit")[0].read_text())
    content["process"] |= {"command": f"python {text}", "host": text}
    content["notes"] = [{"text": text}]
    content["marks"] = [{"name": text, "count": 1}]
    for frame in content["frames"]:
        if frame.get("function") == "train":
            frame["function"] = text
        if frame.get("function") == "warm_up":
            frame["file"] = text.replace("/", "")
    for site in content["sites"]:
        site["held_by"] = text
        if site["kind"] == "context":
            site |= {"kind": "library", "label": text}
    for part in (*content["devices"], *content["pools"]):
        part["name"] = text
    path = tmp_path_factory.mktemp("awkward") / "awkward.gmt.json"
    path.write_text(json.dumps(content))
    return path


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="run tests/formats/install")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=tool("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens the HTML report of some paths. It must cause no error and ask for nothing."""
    context = browser.new_context(viewport={"width": 1360, "height": 850}, offline=True)
    complaints = []

    def open_report(*paths, subcommand="report", content=None):
        file = tmp_path / f"{len(context.pages)}.html"
        file.write_bytes(content or export("html", *paths, subcommand=subcommand))
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.on("request", lambda asked: asked.url == file.as_uri() or complaints.append(asked))
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-view], #problem:not([hidden])")
        return page

    yield open_report
    context.close()
    assert complaints == []
