"""Times the launcher of launchers.cu with nvbench, from PyPI's `cuda-bench`.

    nvbench_peer.py LIBRARY N RESULT.json

It is a process of its own, since nvbench takes the device over.
"""

import importlib
import sys
from ctypes import CDLL, c_void_p
from typing import Any


def main() -> None:
    library, n, result = CDLL(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    bench, torch = importlib.import_module("cuda.bench"), importlib.import_module("torch")

    def twice(state: Any) -> None:
        x, y = torch.rand(n, device="cuda") * 2 - 1, torch.empty(n, device="cuda")
        buffers = c_void_p(x.data_ptr()), c_void_p(y.data_ptr())
        torch.cuda.synchronize()

        def launcher(launch: Any) -> None:
            library.twice(n, *buffers, c_void_p(launch.get_stream().addressof()), 256)

        state.exec(launcher)

    bench.register(twice)
    bench.run_all_benchmarks(["nvbench", "--devices", "0", "--json", result])


if __name__ == "__main__":
    main()
