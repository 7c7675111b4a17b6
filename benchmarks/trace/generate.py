"""Composes large traces in the layouts of PyTorch's profiler and rocprofv3."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PARAMETERS = ["float*", "float const*", "int", "unsigned long", "Shape<unsigned int, 3u>"]

CSV_HEADER = (
    '"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name",'
    '"Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size",'
    '"VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y",'
    '"Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n'
)
CALLS_HEADER = (
    '"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp",'
    '"End_Timestamp"\n'
)


@dataclass
class Kernel:
    """One run of a kernel. Times are nanoseconds."""

    number: int
    name: str
    device: int
    start: int
    duration: int


@dataclass
class Totals:
    """What a summary of the file must say of its kernels."""

    count: int = 0
    total_ns: int = 0


def csv_row(kernel: Kernel) -> str:
    start = 1_550_000_000_000_000 + kernel.start
    return (
        f'"KERNEL_DISPATCH","Agent {kernel.device}",1,1,83430,{kernel.number},17,"{kernel.name}",'
        f"{kernel.number},{start},{start + kernel.duration},0,0,8,0,16,256,1,1,24576,1,1\n"
    )


def call_row(kernel: Kernel) -> str:
    """The call that launches a kernel: a short row, so a file of them has many spans."""
    start = 1_550_000_000_000_000 + kernel.start
    return (
        f'"HIP_RUNTIME_API","hipLaunchKernel",83430,83430,{kernel.number},{start},{start + 4502}\n'
    )


def chrome_events(kernel: Kernel) -> str:
    """An operator, its launch call, its kernel, and the two ends of the arrow between them."""

    def micros(ns: int) -> str:
        return f"{ns // 1000}.{ns % 1000:03}"

    number, start = kernel.number, 4_200_000_000_000_000 + kernel.start
    launch, device = micros(start - 9000), kernel.device
    return f"""  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 5979, "tid": 5979,
    "ts": {micros(start - 12000)}, "dur": 9.024,
    "args": {{
      "External id": {number},"Record function id": 0, "Ev Idx": {number}
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 5979, "tid": 5979,
    "ts": {launch}, "dur": 4.502,
    "args": {{
      "External id": {number}, "cbid": 211, "correlation": {number}
    }}
  }},
  {{
    "ph": "s", "id": {number}, "pid": 5979, "tid": 5979, "ts": {launch},
    "cat": "ac2g", "name": "ac2g"
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "{kernel.name}", "pid": {device}, "tid": 7,
    "ts": {micros(start)}, "dur": {micros(kernel.duration)},
    "args": {{
      "External id": {number}, "queued": 0, "device": {device}, "context": 1,
      "stream": 7, "correlation": {number}, "registers per thread": 47, "shared memory": 0,
      "blocks per SM": 8.0, "warps per SM": 64.0, "grid": [864, 1, 1], "block": [256, 1, 1],
      "est. achieved occupancy %": 63
    }}
  }},
  {{
    "ph": "f", "id": {number}, "pid": {device}, "tid": 7, "ts": {micros(start)},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
"""


def write(path: Path, size: int, head: str, record: Callable[[Kernel], str], tail: str) -> Totals:
    """Writes about `size` bytes: 300 kernels on two devices, shuffled in batches of 1000."""
    rng = random.Random(1)
    names = [
        f"void ops::kernel_{n}<float, {n % 8}>({', '.join(rng.choices(PARAMETERS, k=1 + n % 12))})"
        for n in range(300)
    ]
    totals, now = Totals(), 0
    with path.open("w") as out:
        written = out.write(head)
        while written < size:
            batch = []
            for name in rng.choices(names, k=1000):
                bits = rng.getrandbits(32)
                totals.count += 1
                batch.append(Kernel(totals.count, name, bits & 1, now, 1000 + (bits >> 16)))
                totals.total_ns += batch[-1].duration
                now += 13000 + (bits & 0x7FFF)
            rng.shuffle(batch)
            written += out.write("".join(map(record, batch)))
        out.write(tail)
    return totals


def chrome_trace(path: Path, size: int) -> Totals:
    last = '  {"ph": "i", "s": "g", "name": "End", "pid": "", "tid": "", "ts": 0}\n]}\n'
    return write(path, size, '{"schemaVersion": 1, "traceEvents": [\n', chrome_events, last)


def kernel_csv(path: Path, size: int) -> Totals:
    return write(path, size, CSV_HEADER, csv_row, "")


def call_csv(path: Path, size: int) -> Totals:
    return write(path, size, CALLS_HEADER, call_row, "")
