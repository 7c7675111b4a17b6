"""Ends a session of pytest with a line for each comparison that its tests have made."""

import inspect
import sys
from typing import Any

from ._results import Results, Row

PLUGIN = "kernmark summary"


class Summary:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("kernmark")
        for line in self.lines:
            terminalreporter.line(line)


def note(results: Results) -> None:
    """Joins the session that is running, if one is. So the package needs no plugin to be installed."""
    test = running_test()
    if test is None:
        return
    plugins = test.config.pluginmanager
    if not plugins.has_plugin(PLUGIN):
        plugins.register(Summary(), PLUGIN)
    rows = (row for row in results if row.verification != "reference")
    plugins.get_plugin(PLUGIN).lines += [f"{test.nodeid}: {told(row)}" for row in rows]


def running_test() -> Any:
    pytest, frame = sys.modules.get("pytest"), inspect.currentframe()
    while pytest and frame:
        if isinstance(item := frame.f_locals.get("item"), pytest.Item):
            return item
        frame = frame.f_back
    return None


def told(row: Row) -> str:
    name = " ".join([row.variant, *(f"{axis}={value}" for axis, value in row.axes.items())])
    outcome = row.verification if row.status == "ok" else row.status
    speed = ""
    if row.speedup and row.interval:
        least, most = (1 / own for own in reversed(row.interval))
        speed = f", {row.speedup:.3g} times as fast (95% interval {least:.3g} to {most:.3g})"
    return f"{name} {outcome}{speed}"
