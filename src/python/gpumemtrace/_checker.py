"""The hooks that check each test. They are registered only with --gpumemtrace."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, NamedTuple

import pytest
from _pytest import runner

from ._errors import Error
from ._library import call, format_size, parse_size
from ._live_blocks import Interval, Leftover, format_rows, printable, row_visitor, total

ANY_AMOUNT = (1 << 64) - 1


class Limits(NamedTuple):
    max_peak: int | None
    allow: int


def read_limits(item: pytest.Item, allow: int) -> Limits:
    """Each limit comes from the nearest marker that has it."""
    given: dict[str, Any] = {}
    for marker in item.iter_markers("gpumemtrace"):
        if marker.args or not marker.kwargs or set(marker.kwargs) - set(Limits._fields):
            raise TypeError("expected max_peak=SIZE, allow=SIZE or both")
        given = {**marker.kwargs, **given}
    peak = given.get("max_peak")
    left = given.get("allow", allow)
    return Limits(
        None if peak is None else parse_size(peak), ANY_AMOUNT if left is True else parse_size(left)
    )


def drop_pytest_references(item: Any) -> None:
    """Drops what pytest itself keeps of a finished test: its fixtures' values and its `self`."""
    for name in getattr(item, "funcargs", None) or ():
        item.funcargs[name] = None
    if vars(item).pop("_instance", None) is not None:
        item._obj = None


def blame_the_call(reports: list[Any]) -> None:
    """Makes a leak the test's one failure, and not an error that follows its passing."""
    call, teardown = reports[-2:]
    if call.when == "call" and teardown.failed and "leak" in teardown.gpumemtrace:
        call.outcome, call.longrepr = "failed", teardown.longrepr
        teardown.outcome, teardown.longrepr = "passed", None
        call.gpumemtrace, teardown.gpumemtrace = teardown.gpumemtrace, {}


class Fixtures:
    """What fixtures that outlast a test hold. That is theirs, whichever test allocated it."""

    def __init__(self) -> None:
        self.definitions: dict[int, Any] = {}
        # setup_class() and its kind have no value, and assign to a class or a module.
        self.assigned: dict[tuple[int, str], Any] = {}

    def record(self, definition: Any, before: list[tuple[Any, dict[str, Any]]]) -> None:
        self.definitions[id(definition)] = definition
        for owner, earlier in before:
            for name, value in list(vars(owner).items()):
                if name not in earlier or earlier[name] is not value:
                    self.assigned[id(owner), name] = owner

    def values(self, item: pytest.Item) -> list[Any]:
        found = [vars(owner).get(name) for (_, name), owner in self.assigned.items()]
        for definition in self.definitions.values():
            if definition.cached_result:
                # A finalizer leads to the locals of a fixture that yields.
                found += [definition.cached_result[0], *getattr(definition, "_finalizers", ())]
        return [*found, getattr(getattr(item, "callspec", None), "params", None)]


class Checker:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self.allow = parse_size(config.getoption("gpumemtrace_allow"))
        except ValueError as error:
            raise pytest.UsageError(f"--gpumemtrace-allow: {error}") from None
        self.fixtures = Fixtures()

        # Of the test that is running.
        self.interval = Interval()
        self.limits = Limits(None, self.allow)
        self.passed = False
        self.tracks_peak = False
        self.result: dict[str, Any] = {}

        # From the reports, which under xdist come from the workers.
        self.used_gpu = 0
        self.leaked: list[str] = []

    def pytest_report_header(self) -> str:
        return "gpumemtrace: checking what each test leaves on the GPU"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        """Holds a test's reports back until its teardown has shown whether it leaks."""
        hooks = item.ihook
        arguments = {"item": item, "nextitem": nextitem}
        # A plugin that runs tests in its own way, as to repeat them, still gets to.
        for other in reversed(hooks.pytest_runtest_protocol.get_hookimpls()):
            if other.plugin not in (self, runner) and not (other.wrapper or other.hookwrapper):
                result = other.function(*(arguments[name] for name in other.argnames))
                if result is not None:
                    return result

        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runner.runtestprotocol(item, log=False, nextitem=nextitem)
        blame_the_call(reports)
        for report in reports:
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        self.interval = Interval()
        self.passed = True
        self.result = {}
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        owners = filter(None, (getattr(request.node, name, None) for name in ("cls", "module")))
        before = [(owner, dict(vars(owner))) for owner in owners]
        tracked = self.track_peak(False)
        try:
            with self.interval.excluded():
                return (yield)
        finally:
            self.track_peak(tracked)
            self.fixtures.record(fixturedef, before)

    def track_peak(self, on: bool) -> bool:
        """Returns the previous state."""
        before, self.tracks_peak = self.tracks_peak, on
        if on != before:
            call("peak_follow", on)
        return before

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            self.limits = read_limits(item, self.allow)
        except (TypeError, ValueError) as error:
            raise pytest.fail.Exception(f"bad gpumemtrace marker: {error}", pytrace=False) from None
        limit = self.limits.max_peak
        if limit is None:
            return (yield)

        rows: list[Leftover] = []
        self.track_peak(True)
        try:
            yield
        finally:
            self.track_peak(False)
            peak = call("peak_take", limit, row_visitor(rows))
        if peak > limit:
            lines = [f"GPU memory peaked at {format_size(peak)}, over {format_size(limit)}"]
            for row in rows:
                lines[0] += f", when {row.place} allocated {format_size(row.bytes)}"
                lines.append(f"        {row.source()}")
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        self.result = {"used_gpu": self.interval.used_gpu()}
        # The traceback of a test that did not pass holds its locals.
        if not self.passed or total(self.interval.blocks()) <= self.limits.allow:
            return
        drop_pytest_references(item)
        try:
            rows = self.interval.leaks(self.limits.allow, lambda: self.fixtures.values(item))
        except Error as error:
            raise pytest.fail.Exception(f"gpumemtrace: {error}", pytrace=False) from None
        if rows:
            size = format_size(total(rows))
            self.result["leak"] = printable(f"{size} from {rows[0].place}")
            pytest.fail(format_rows(rows), pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        self.passed &= report.passed
        if report.when == "teardown":
            report.gpumemtrace = self.result
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        leaked = report.failed and "leak" in getattr(report, "gpumemtrace", ())
        return ("failed", "L", "LEAKED") if leaked else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = getattr(report, "gpumemtrace", {})
        self.used_gpu += result.get("used_gpu", False)
        if "leak" in result and report.failed:
            self.leaked.append(f"{report.nodeid}: {result['leak']}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        if not self.used_gpu:
            write("gpumemtrace: no test was seen to use a GPU, so none was checked", yellow=True)
            return
        tests = f"{self.used_gpu} test{'' if self.used_gpu == 1 else 's'}"
        left = len(self.leaked) or "none"
        write(f"gpumemtrace: {tests} used a GPU, and {left} left memory behind")
        for line in sorted(self.leaked):
            write(f"    {line}", red=True)
