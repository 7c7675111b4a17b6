"""Prints the devices that this interpreter could use. It is run alone, and imports no framework."""

import ctypes
import json
import os
import sys

# A driver's library, and how its calls begin.
DRIVERS = [("libcuda.so.1", "cu"), ("libamdhip64.so", "hip")]


def cards(library: str, prefix: str) -> list[str]:
    try:
        driver = ctypes.CDLL(library)
    except OSError:
        return []
    count_them = driver.cuDeviceGetCount if prefix == "cu" else driver.hipGetDeviceCount
    count = ctypes.c_int()
    if driver[prefix + "Init"](0) != 0 or count_them(ctypes.byref(count)) != 0:
        return []
    names = []
    for index in range(count.value):
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver[prefix + "DeviceGet"](ctypes.byref(device), index)
        driver[prefix + "DeviceGetName"](name, len(name), device)
        names.append(name.value.decode(errors="replace") or f"card {index}")
    return names


def processor() -> str:
    with open("/proc/cpuinfo") as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return next(names, os.uname().machine)


def rocm_libraries() -> list[tuple[str, str]]:
    """HIP is seldom on the loader's path, and torch brings its own."""
    folders = [os.path.join(entry, "torch", "lib") for entry in sys.path]
    folders.append(os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib"))
    return [(os.path.join(folder, "libamdhip64.so"), "hip") for folder in folders]


if __name__ == "__main__":
    found = next(filter(None, (cards(*driver) for driver in DRIVERS + rocm_libraries())), [])
    interpreter = f"Python {sys.version.split()[0]} at {sys.executable}"
    print(json.dumps({"interpreter": interpreter, "processor": processor(), "cards": found}))
