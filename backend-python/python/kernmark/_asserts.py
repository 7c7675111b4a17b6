"""Checks for tests, and the summary with which pytest ends."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._compare import Functions, compare
from ._options import Error, Options
from ._results import Results, Row

if TYPE_CHECKING:
    from typing_extensions import Unpack

# pytest leaves these frames out of a failure's traceback.
__tracebackhide__ = True


def assert_right(
    *functions: Functions,
    inputs: Any,
    axes: Mapping[str, Any] | None = None,
    check: Callable[[Any, Any, Any], object] | None = None,
    **options: "Unpack[Options]",
) -> Results:
    """Raises `AssertionError` unless each function passes all checks against the first. It times nothing."""
    options["verify_only"] = True
    results = compare(*functions, inputs=inputs, axes=axes, check=check, **options)
    return asserted(results, lambda _: None)


def assert_faster(
    *functions: Functions,
    inputs: Any,
    by: float = 1.0,
    axes: Mapping[str, Any] | None = None,
    check: Callable[[Any, Any, Any], object] | None = None,
    **options: "Unpack[Options]",
) -> Results:
    """As `assert_right`, and each must surely be over `by` times as fast as the first, in each case."""
    if not by >= 1:
        raise Error(f"`by` is a speed-up of at least 1, such as 1.1, and not {by!r}")
    # So that it is timed until this very question is decided.
    options.setdefault("margin", f"{max(100 * (1 - 1 / by), 1):.6f}%")
    results = compare(*functions, inputs=inputs, axes=axes, check=check, **options)

    def too_slow(row: Row) -> str | None:
        if row.interval is None or row.speedup is None:
            is_baseline = row.id in results.baselines or row.verification == "reference"
            return None if is_baseline else "it has no verdict"
        least, most = 1 / row.interval[1], 1 / row.interval[0]
        if row.verdict == "faster" and least > by:
            return None
        return f"it is {row.speedup:.3g} times as fast (95% interval {least:.3g} to {most:.3g}), and not surely over {by:g}"

    return asserted(results, too_slow)


def asserted(results: Results, further: Callable[[Row], str | None]) -> Results:
    def objection(row: Row) -> str | None:
        if row.status != "ok":
            return f"{row.status}: {row.reason}"
        if row.verification == "unverified":
            return "; ".join(["unverified", *row.warnings.values()])
        return further(row)

    objections = [f"{row.id}: {why}" for row in results if (why := objection(row))]
    if all(row.verification == "reference" for row in results):
        raise Error("there is only the reference; give the functions to hold against it too")
    if objections:
        raise AssertionError("\n".join(objections))
    return results
