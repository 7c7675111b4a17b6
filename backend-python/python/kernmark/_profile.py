"""Has torch's profiler record some calls. The command reads its trace."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ._processes import muted

MARKER = "kernmark iteration"


class Recorder:
    def __init__(self, modules: dict[str, Any], is_on_a_card: bool) -> None:
        """Each of `modules` gets a range under its name."""
        # The start and the duration of each call.
        self.calls: list[tuple[int, int]] = []
        self.undo = contextlib.ExitStack()
        self.torch: Any = sys.modules.get("torch")
        if self.torch:
            for name, module in modules.items():
                self.mark(name, module)
            activity = self.torch.profiler.ProfilerActivity
            activities = [activity.CPU, activity.CUDA] if is_on_a_card else [activity.CPU]
            profile = self.torch.profiler.profile(activities=activities, record_shapes=True)
            with muted():
                self.profile = self.undo.enter_context(profile)
        self.is_recording = False

    def mark(self, name: str, module: Any) -> None:
        ranges: list[Any] = []

        def begin(*_: object) -> None:
            # In `compare`, the plain calls between the profiled ones have the same modules.
            marked = self.torch.profiler.record_function(f"nn.Module: {name}")
            ranges.append(marked.__enter__() if self.is_recording else None)

        def end(*_: object) -> None:
            if marked := ranges.pop():
                marked.__exit__(None, None, None)

        self.undo.enter_context(module.register_forward_pre_hook(begin))
        self.undo.enter_context(module.register_forward_hook(end, always_call=True))

    def record(self, call: Callable[[], Any]) -> Any:
        """`call` returns once the device is idle."""
        begun, self.is_recording = time.perf_counter_ns(), True
        with (
            self.torch.profiler.record_function(MARKER) if self.torch else contextlib.nullcontext()
        ):
            result = call()
        self.calls.append((begun, time.perf_counter_ns() - begun))
        self.is_recording = False
        return result

    def stop(self) -> None:
        with muted():
            self.undo.close()

    def write_trace(self, file: int) -> bool:
        """Returns whether there is one."""
        self.stop()
        if not self.torch:
            return False
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "trace.json")
            self.profile.export_chrome_trace(path)
            with open(path, "rb") as trace, open(file, "r+b", closefd=False) as copy:
                copy.truncate(copy.seek(0))
                shutil.copyfileobj(trace, copy)
        return True
