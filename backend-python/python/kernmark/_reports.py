"""Takes a file of Triton's `perf_report` functions as it is.

Each `Benchmark` is a workload, and each of its lines a variant. A line runs until the call of `do_bench`
whose time it reports, and what it hands over there is what is timed.
"""

import contextlib
import functools
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from . import _axes, _seeds, _values
from ._drawn import Drawn
from ._errors import Refusal
from ._held import Held
from ._subject import Program

Timer = TypeVar("Timer", bound=Callable[..., Any])

# What a line may time its function with.
TIMERS = ["do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton"]

# Each `perf_report` function that has been made, with the keywords of each time that it was to be run.
MARKS: dict[Any, list[dict[str, Any]]] = {}


class Handed(BaseException):
    """Ends a line at its `do_bench`, past any `except Exception`."""

    def __init__(
        self, fn: Callable[[], Any], *others: Any, grad_to_none: Any = None, **_: Any
    ) -> None:
        self.function = fn
        self.tensors = list(grad_to_none or next((own for own in others if type(own) is list), []))


# While a line runs: gives the milliseconds that a call of a timer is to return, or raises what it was handed.
ANSWERS: list[Callable[[Handed], float]] = []


def handing_over(timer: Timer) -> Timer:
    """A timer that times nothing while a line runs. An autotuner's timing is no line's."""

    @functools.wraps(timer)
    def call(*arguments: Any, **keywords: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if not ANSWERS or caller.startswith(("triton.", "torch.")):
            return timer(*arguments, **keywords)
        ms = ANSWERS[-1](Handed(*arguments, **keywords))
        count = len(keywords.get("quantiles") or [ms])
        return [ms] * count if count > 1 or keywords.get("return_mode") == "all" else ms

    return cast(Timer, call)


def answered(line: Callable[[], object], answer: Callable[[int, Handed], float]) -> object:
    """Runs a line. `answer` gets the number of each call of a timer, and what that was handed."""
    numbers = itertools.count()
    ANSWERS.append(lambda handed: answer(next(numbers), handed))
    try:
        return line()
    finally:
        ANSWERS.pop()


def reported_call(line: Callable[[], object]) -> int:
    """The number of the call whose time a line reports. That is the one whose NaN would spoil its result."""
    calls: list[int] = []
    with contextlib.suppress(Exception):
        answered(line, lambda number, _: calls.append(number) or 1.0)  # type: ignore[func-returns-value]

    def is_reported(call: int) -> bool:
        try:
            result = answered(line, lambda number, _: math.nan if number == call else 1.0)
        except Exception:
            return False
        return any(
            isinstance(own, float) and math.isnan(own) for _, own, _ in _values.parts("", result)
        )

    reported = list(itertools.islice(filter(is_reported, calls), 2)) if calls[1:] else [0]
    if len(reported) != 1:
        raise Refusal(
            f"it calls `do_bench` {len(calls)} times, and its figure is not of one of them alone; give "
            "each function a line of its own",
            "compile",
        )
    return reported[0]


def take_over(testing: Any) -> None:
    """Has `triton.testing` note its benchmarks, and run none."""

    def make(mark: Any, fn: Any, benchmarks: Any) -> None:
        mark.fn, mark.benchmarks, MARKS[mark] = fn, benchmarks, []

    def run(mark: Any, *_: object, **keywords: Any) -> None:
        for_triton = {
            "show_plots",
            "print_data",
            "save_path",
            "return_df",
            "diff_col",
            "save_precision",
        }
        MARKS[mark].append({name: own for name, own in keywords.items() if name not in for_triton})

    for name in TIMERS:
        if hasattr(testing, name):
            setattr(testing, name, handing_over(getattr(testing, name)))
    if hasattr(testing, "Mark"):
        testing.Mark.__init__, testing.Mark.run = make, run


class Report(NamedTuple):
    function: Callable[..., Any]
    benchmark: Any
    keywords: dict[str, Any]

    def axes(self) -> dict[str, list[Any]]:
        """A point that is one value stands for each name."""
        names = list(self.benchmark.x_names)
        points = [
            x if isinstance(x, list | tuple) else [x] * len(names) for x in self.benchmark.x_vals
        ]
        if any(len(point) != len(names) for point in points):
            raise Refusal(f"each of `x_vals` must have a value for each of {names}")
        return {name: [point[index] for point in points] for index, name in enumerate(names)}

    def lines(self) -> dict[str, Any]:
        values, names = list(self.benchmark.line_vals), list(self.benchmark.line_names)
        if len(set(names)) != len(values) or not all(names):
            names = [_axes.label(value) for value in values]
        return {str(name): value for name, value in zip(names, values, strict=True)}


def reports() -> list[Report]:
    found = []
    for mark, runs in MARKS.items():
        benchmarks = [mark.benchmarks] if hasattr(mark.benchmarks, "x_names") else mark.benchmarks
        distinct = {repr(keywords): keywords for keywords in runs or [{}]}.values()
        found += [Report(mark.fn, own, keywords) for keywords in distinct for own in benchmarks]
    return found


def outline() -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for report in reports():
        name = report.benchmark.plot_name or report.function.__name__
        lines = list(report.lines())
        found.append(
            {
                "name": f"{name} {len(found) + 1}"
                if any(own["name"] == name for own in found)
                else name,
                "is_a_report": True,
                "axes": [
                    (axis, _axes.labels(axis, values)) for axis, values in report.axes().items()
                ],
                "variants": [(line, []) for line in lines],
                "overwrites": [[] for _ in lines],
                "reference": lines[0] if lines else None,
            }
        )
    return found


class Line(Drawn):
    """It has no inputs, since its function holds those that the line has drawn."""

    may_return_nothing = True

    def __init__(self, name: str, handed: Handed, program: Program) -> None:
        self.name, self.function, self.keywords = name, handed.function, {}
        self.cleared = handed.tensors
        self.weights = Held(None)
        super().__init__(tuple, [], program)

    @classmethod
    def of(cls, program: Program) -> "Line":
        report, name = reports()[program["workload"]], program["variant"]
        point = _axes.resolve(program["case_axes"], report.axes())
        line = {report.benchmark.line_arg: report.lines()[name]}

        def run() -> object:
            _seeds.seed_all(program["seed"])
            return report.function(**point, **line, **report.benchmark.args, **report.keywords)

        def stop_there(number: int, handed: Handed) -> float:
            if number == reported:
                raise handed
            return 1.0

        reported = reported_call(run)
        try:
            answered(run, stop_there)
        except Handed as handed:
            return cls(name, handed, program)
        raise Refusal(
            f"the line `{name}` never calls `do_bench` here, so there is nothing to time; hand its "
            "function to triton.testing.do_bench or kernmark.do_bench",
            "compile",
        )

    def card(self) -> int | None:
        torch = sys.modules.get("torch")
        return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else None

    def differentiable(self) -> list[Any]:
        return self.cleared

    def clears_gradients(self) -> bool:
        return bool(self.cleared)
