"""The same work without kernmark, through CUDA's driver, Triton and nvbench."""

import json
import os
import subprocess
import sys
import tempfile
from ctypes import CDLL, addressof, byref, c_float, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path


def cuda(name: str, *args: object) -> None:
    status = getattr(CDLL("libcuda.so.1"), name)(*args)
    if status != 0:
        raise OSError(f"{name} gave status {status}")


def driver_copy_bytes_per_second() -> float:
    """The best of many copies of 512 MiB, counting reads and writes as `kernmark peak` does."""
    size, context = 512 << 20, c_void_p()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
    cuda("cuCtxSetCurrent", context)
    source, target, start, end = c_uint64(), c_uint64(), c_void_p(), c_void_p()
    for address, event in ((source, start), (target, end)):
        cuda("cuMemAlloc_v2", byref(address), c_size_t(size))
        cuda("cuEventCreate", byref(event), 0)
    times_ms = []
    for _ in range(30):
        # The first copy keeps the card busy while the rest is queued.
        for event in (start, end):
            cuda("cuMemcpyDtoDAsync_v2", target, source, c_size_t(size), None)
            cuda("cuEventRecord", event, None)
        cuda("cuEventSynchronize", end)
        elapsed = c_float()
        cuda("cuEventElapsedTime", byref(elapsed), start, end)
        times_ms.append(elapsed.value)
    for address in (source, target):
        cuda("cuMemFree_v2", address)
    return 2 * size / min(times_ms) * 1e3


def do_bench_ns(ptx: Path, n: int) -> float:
    """The median that Triton gives the kernel `twice`. It flushes the cache before each launch."""
    import torch
    from triton.testing import do_bench

    # Allocating makes torch's context current, and its stream is the null one.
    x, y = torch.rand(n, device="cuda") * 2 - 1, torch.empty(n, device="cuda")
    module, kernel = c_void_p(), c_void_p()
    cuda("cuModuleLoadData", byref(module), ptx.read_bytes())
    cuda("cuModuleGetFunction", byref(kernel), module, b"twice")
    values = (c_uint(n), c_uint64(x.data_ptr()), c_uint64(y.data_ptr()))
    args = (c_void_p * 3)(*map(addressof, values))

    def launch() -> None:
        cuda("cuLaunchKernel", kernel, (n + 255) // 256, 1, 1, 256, 1, 1, 0, None, args, None)

    median_ms = do_bench(launch, return_mode="median")
    if not torch.equal(y, 2 * x):
        raise OSError("under do_bench the kernel gave a wrong answer")
    return float(median_ms) * 1e6


def do_bench_of_torch_ns(n: int) -> float:
    """The same for torch's own doubling."""
    import torch
    from triton.testing import do_bench

    x = torch.rand(n, device="cuda")
    return float(do_bench(lambda: x * 2, return_mode="median")) * 1e6


def do_bench_cudagraph_ns(n: int) -> float:
    """The same from a graph, with the cache left warm."""
    import torch
    from triton.testing import do_bench_cudagraph

    x = torch.rand(n, device="cuda")
    return float(do_bench_cudagraph(lambda: x * 2, return_mode="median")) * 1e6


def nvbench_ns(source: Path, n: int) -> tuple[float, float]:
    """The cold mean and the batch mean that nvbench gives the launcher `twice`."""
    with tempfile.TemporaryDirectory() as folder:
        library, result = Path(folder, "twice.so"), Path(folder, "result.json")
        nvcc = [
            os.environ.get("NVCC", "nvcc"),
            "-O3",
            "-arch=native",
            "-shared",
            "-Xcompiler=-fPIC",
        ]
        peer = [sys.executable, str(Path(__file__).with_name("nvbench_peer.py"))]
        for command in (
            [*nvcc, str(source), "-o", str(library)],
            [*peer, str(library), str(n), str(result)],
        ):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise OSError(f"{command} failed: {done.stderr}")
        summaries = json.loads(result.read_text())["benchmarks"][0]["states"][0]["summaries"]
    by_tag = {each["tag"]: each["data"] for each in summaries if "data" in each}

    def mean_ns(kind: str) -> float:
        data = by_tag[f"nv/{kind}/time/gpu/mean"]
        return 1e9 * next(float(each["value"]) for each in data if each["name"] == "value")

    return mean_ns("cold"), mean_ns("batch")
