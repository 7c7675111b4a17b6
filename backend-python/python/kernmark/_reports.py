"""Takes a file of Triton's `perf_report` functions as it is.

Each `Benchmark` is a workload, and each of its lines a variant. A line runs until it calls `do_bench`,
and what it hands over is what is timed.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _axes, _seeds
from ._drawn import Drawn
from ._errors import Refusal
from ._held import Held
from ._subject import Program

# What a line may time its function with.
TIMERS = ["do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton"]

# Each `perf_report` function that has been made, with the keywords of each time that it was to be run.
MARKS: dict[Any, list[dict[str, Any]]] = {}


class Handed(BaseException):
    """Ends a line at its `do_bench`, past any `except Exception`."""

    is_awaited = False

    def __init__(
        self, fn: Callable[[], Any], *others: Any, grad_to_none: Any = None, **_: Any
    ) -> None:
        self.function = fn
        self.tensors = list(grad_to_none or next((own for own in others if type(own) is list), []))


def hand_over(*arguments: Any, **keywords: Any) -> None:
    """A timer calls this first. An autotuner's timing is no line's."""
    caller = sys._getframe(2).f_globals.get("__name__", "")
    if Handed.is_awaited and not caller.startswith(("triton.", "torch.")):
        raise Handed(*arguments, **keywords)


def take_over(testing: Any) -> None:
    """Has `triton.testing` note its benchmarks, and run none."""

    def handing_over(timer: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(timer)
        def call(*arguments: Any, **keywords: Any) -> Any:
            hand_over(*arguments, **keywords)
            return timer(*arguments, **keywords)

        return call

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
        _seeds.seed_all(program["seed"])
        Handed.is_awaited = True
        try:
            report.function(**point, **line, **report.benchmark.args, **report.keywords)
        except Handed as handed:
            return cls(name, handed, program)
        finally:
            Handed.is_awaited = False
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
