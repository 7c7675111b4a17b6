"""Verifies, times and compares Python functions: is it right, and is it really faster?

    results = kernmark.compare(eager, mine, inputs=lambda: torch.randn(64, 1024))
    print(results)

Or decorate the functions of a file with `inputs`, `reference` and `variant`, and give that file to
`kernmark run`. The loop, the checks and the statistics are the command's. This package only makes
inputs, calls functions and shows their bytes.
"""

from ._asserts import assert_faster, assert_right
from ._compare import compare, judge
from ._decorators import check, inputs, overwrites, reference, variant, work
from ._do_bench import do_bench
from ._judge import Judge
from ._operators import Operator, operators
from ._options import Error, Options
from ._results import Overall, Results, Row

__all__ = [
    "Error",
    "Judge",
    "Operator",
    "Options",
    "Overall",
    "Results",
    "Row",
    "assert_faster",
    "assert_right",
    "check",
    "compare",
    "do_bench",
    "inputs",
    "judge",
    "operators",
    "overwrites",
    "reference",
    "variant",
    "work",
]
