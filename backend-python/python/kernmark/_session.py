"""Does as the command says with one function. It makes no decision and keeps no statistic.

Requests and answers are lines of JSON, as `protocol.rs` has them. Contents go through a file in memory that both sides hold.
"""

import contextlib
import json
import mmap
import os
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from . import (
    _card,
    _errors,
    _libraries,
    _loading,
    _loop,
    _memory,
    _outputs,
    _problems,
    _reports,
    _seeds,
    _steps,
    _threads,
)
from ._arrays import Kind, Layout, NumPy, Torch, kind_of
from ._decorators import MARKS, Mark
from ._drawn import Drawn
from ._errors import Refusal
from ._functions import Function, Marks
from ._profile import Recorder
from ._subject import Buffer, CheckSetup, Program, ReferenceFacts, Subject

LIBRARIES = ["numpy", "torch", "triton", "numba", "jax", "cupy"]

SMALL_BYTES = 64 << 10
ALIGNMENT = 64

# Other threads that took longer than this during a call have helped with it.
HELPED_NS = 50_000


def buffers_of(described: list[dict[str, Any]]) -> list[Buffer]:
    return [
        Buffer(own["name"], Layout(own["element"], tuple(own["shape"])), own["role"])
        for own in described
    ]


def others_cpu_ns() -> float:
    """The processor time of this process's other threads, and of its children that have ended."""
    times = os.times()
    children_ns = (times.children_user + times.children_system) * 1e9
    return time.process_time_ns() - time.thread_time_ns() + children_ns


class Session:
    subject: Subject

    def __init__(self, channel: socket.socket, files: list[int], marks: list[Mark] | None) -> None:
        """`files` are the contents' and the clock's. Only `compare` has its `marks` already."""
        self.channel = channel
        self.reader = channel.makefile("rb")
        self.contents = files[0]
        self.clock = socket.socket(fileno=files[1])
        self.stamp = _loop.stamp_on(self.clock)
        self.marks = marks
        # The part of `counts` that is of other sessions in this process.
        self.others_counts = [0, 0]
        self.is_brief = False
        self.threads: int | None = None
        self.case_axes: object = None
        self.buffers: list[Buffer] = []
        self.seeded: list[str] = []
        self.differs_on_a_repeat = False
        self.card_index: int | None = None
        self.card: _card.Card | None = None
        # The captured calls, by their number.
        self.graphs: dict[int, _card.Calls] = {}
        self.flusher = _card.Flusher()
        self.bytes_to_flush = 0
        self.recorder: Recorder | None = None
        self.settles = False
        self.has_run = False
        self.setup: CheckSetup | None = None
        # Of the last call, with a sample of each as it was when the call ended.
        self.outputs: dict[str, Any] = {}
        self.sampled: tuple[list[Any], list[object]] | None = None
        self.send({"value": os.getpid()})

    @classmethod
    def in_caller(cls, channel: socket.socket, marks: list[Mark]) -> "Session":
        return cls(channel, socket.recv_fds(channel, 4, 2)[1], marks)

    def close(self) -> None:
        if hasattr(self, "subject"):
            self.subject.after_calls()
        if self.recorder:
            self.recorder.stop()
        os.close(self.contents)
        for each in (self.reader, self.channel, self.clock):
            each.close()

    def send(self, answer: dict[str, Any]) -> None:
        # A command that has gone is noticed at the next read.
        with contextlib.suppress(ConnectionError):
            # A lone surrogate is no text, and the command would refuse the whole answer.
            text = json.dumps(answer, ensure_ascii=False)
            self.channel.sendall(text.encode(errors="replace") + b"\n")

    def answer_one(self) -> bool:
        """Returns whether there was a request."""
        line = b""
        with contextlib.suppress(ConnectionError):
            line = self.reader.readline()
        if not line:
            return False
        method, fields = json.loads(line)
        try:
            self.send({"value": getattr(self, method)(**fields)})
        except Refusal as refusal:
            self.send({"error": {"kind": refusal.kind, "message": str(refusal)}})
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and self.marks:
                raise
            kind = "crashed" if isinstance(error, SystemExit) else "compile"
            message = _errors.describe(error, self.is_brief)
            message += self.subject.explain(error) if hasattr(self, "subject") else ""
            message += _errors.details(error) if self.is_brief else ""
            self.send({"error": {"kind": kind, "message": message}})
        return True

    # Loading.

    def marks_of(self, program: Program) -> Marks:
        return Marks(self.marks) if self.marks else Marks.of(_loading.load(program["path"]))

    def has_reports(self, program: Program) -> bool:
        is_marked = self.marks or MARKS in vars(_loading.load(program["path"]))
        return not is_marked and bool(_reports.reports())

    def outline(self, program: Program) -> object:
        if self.marks and self.marks[0].role == "line":
            name = self.marks[0].name
            return [{"is_a_report": True, "axes": [], "variants": [(name, [])], "overwrites": [[]]}]
        return (
            _reports.outline() if self.has_reports(program) else [self.marks_of(program).outline()]
        )

    def function(self, program: Program, device: str) -> Subject:
        if self.marks and self.marks[0].role == "line":
            return _reports.Line(self.marks[0].name, self.marks[0].function(), program)
        if self.has_reports(program):
            return _reports.Line.of(program)
        return Function(self.marks_of(program), program, device)

    def check(self, program: Program) -> None:
        if program["kind"] == "steps":
            _steps.check(program, buffers_of(program["buffers"]))
        elif program["kind"] == "problem":
            self.is_brief = True
            self.check_candidate = _problems.check(program)

    def open(self, program: Program) -> object:
        self.is_brief = program["kind"] == "problem"
        self.threads, self.case_axes = program["threads"], program["case_axes"]
        if self.threads and "torch" in sys.modules and not self.marks:
            sys.modules["torch"].set_num_threads(self.threads)
        if program["precision"] in ("f32", "tf32"):
            _libraries.allow_tf32(program["precision"] == "tf32")
        if program["kind"] == "steps":
            # A manifest's buffers are on a card only as torch's tensors.
            device = _card.device_name(program["card"] if "torch" in sys.modules else None)
            self.subject = _steps.Steps(program, buffers_of(program["buffers"]), device)
        elif program["kind"] == "problem":
            problem = _problems.OfASuite if program["suite"] else _problems.OfKernelBench
            self.subject = problem(program, _card.device_name(program["card"]))
        else:
            self.subject = self.function(program, _card.device_name(program["card"]))

        held = self.subject.held
        takes_numpy = any(isinstance(leaf.kind, NumPy) for leaf in held)
        if self.marks and self.threads and takes_numpy and not _threads.can_limit_blas():
            raise Refusal("`threads` reaches NumPy only through threadpoolctl; pip install that")
        self.card_index = self.subject.card()
        on_the_card = [leaf.kind for leaf in held if leaf.kind.card(leaf.value) is not None]
        if self.card_index is not None and all(isinstance(kind, Torch) for kind in on_the_card[:1]):
            self.card = _card.Card(sys.modules["torch"], self.card_index)
        return {
            "inputs": _outputs.describe({leaf.name: leaf.value for leaf in held}),
            "card": self.card_index,
            "facts": self.card.facts() if self.card else None,
            "has_clock": not self.subject.is_judged,
            "work": self.subject.work(),
        }

    def card_memory(self) -> tuple[int, int] | None:
        """The bytes that its arrays' library holds on the card, and those that are free there."""
        on_cards = (leaf for leaf in self.subject.held if leaf.kind.card(leaf.value) is not None)
        leaf = next(on_cards, None)
        memory = leaf.kind.card_memory(leaf.value) if leaf else None
        return (memory.held_bytes, memory.free_bytes) if memory else None

    def expect(self, buffers: list[dict[str, Any]], reference: ReferenceFacts) -> bool:
        """Returns whether it lacks any of the weights that a check moves."""
        self.buffers = buffers_of(buffers)
        self.seeded = reference["seeded"]
        self.differs_on_a_repeat = bool(self.seeded or reference["restored"])
        for leaf, buffer in zip(self.subject.held, self.buffers, strict=False):
            if leaf.layout() != buffer.layout:
                raise Refusal(
                    f"the input `{leaf.name}` is {leaf.layout()} here and {buffer.layout} for the "
                    "reference; vary shapes by an axis, not at random"
                )
        if not buffers or not isinstance(self.subject, Drawn):
            return False
        self.subject.follow(reference)
        holding = self.subject.weights.holding(reference["constants"])
        return bool(reference["constants"]) and not holding

    def facts(self) -> object:
        modules = {name: sys.modules[name] for name in LIBRARIES if name in sys.modules}
        facts = {name: str(getattr(own, "__version__", "")) for name, own in modules.items()}
        facts["python"] = sys.version.split()[0]
        facts["interpreter"] = sys.executable
        if "torch" in modules:
            facts["torch threads"] = str(modules["torch"].get_num_threads())
        if self.card:
            facts["tf32"] = _libraries.describe_tf32()
        return facts, [] if self.marks else _loading.users_files()

    # Buffers.

    def mapped(self, offset: int, byte_count: int) -> memoryview:
        return memoryview(mmap.mmap(self.contents, offset + byte_count))[offset:]

    def write(self, parts: list[tuple[int, int, int]]) -> None:
        self.sampled, self.graphs = None, {}
        for index, offset, byte_count in parts:
            self.write_one(index, offset, byte_count)

    def write_one(self, index: int, offset: int, byte_count: int) -> None:
        like = self.outputs.pop(self.buffers[index].name, None)
        is_returned = index >= len(self.subject.held)
        if not is_returned:
            leaf = self.subject.held[index]
            if byte_count:
                self.subject.write(index, self.mapped(offset, byte_count))
            like = leaf.value if self.buffers[index].role == "out" else None
        elif kind := kind_of(like):
            # The earlier answer is freed first, so that its memory is poisoned too.
            like = kind.empty_like(like)
        if like is not None and byte_count:
            size = Layout(self.buffers[index].layout.element, ()).byte_count()
            poison = os.pread(self.contents, size, offset)
            _outputs.poison_free_memory(like, poison, is_spare=is_returned)

    def draw(self, index: int, seed: int) -> None:
        self.sampled, self.graphs = None, {}
        self.subject.draw(index, seed)

    def value_of(self, index: int) -> Any:
        value = self.subject.current(index) if index < len(self.subject.held) else None
        return (
            self.outputs.get(self.buffers[index].name, value)
            if index < len(self.buffers)
            else value
        )

    def read(self, index: int, most: int) -> object:
        """Also reads the small buffers that follow, up to `most` in all."""
        found: list[tuple[Any, Kind, Layout, int]] = []
        end = 0
        for own in range(index, index + most):
            value = self.value_of(own)
            kind = kind_of(value)
            if kind is None or found and kind.layout(value).byte_count() > SMALL_BYTES:
                break
            found.append((value, kind, kind.layout(value), end))
            end += -(-found[-1][2].byte_count() // ALIGNMENT) * ALIGNMENT
        if not found:
            raise Refusal("it has returned nothing to read")
        os.ftruncate(self.contents, end)
        whole = self.mapped(0, end) if end else memoryview(b"")
        for value, kind, layout, offset in found:
            if layout.byte_count():
                kind.read(value, whole[offset : offset + layout.byte_count()])
        return [(*layout, offset) for _, _, layout, offset in found]

    def guards(self) -> object:
        return self.subject.overruns()

    def fault(self) -> str | None:
        if not self.has_run or self.subject.is_widened:
            return None
        if fault := self.subject.fault():
            return fault
        count = len(self.subject.held)
        held = self.buffers[:count] if isinstance(self.subject, _steps.Steps) else []
        arrays = [own.layout for own in self.buffers[:count] if own.layout.shape and not held]
        narrower = {layout.element for layout in arrays} & _outputs.WIDER.keys()
        if fault := _outputs.mismatch(self.outputs, self.buffers[count:], held, narrower):
            return fault
        if any(map(_loop.is_lazy, self.outputs.values())) and not self.settles:
            return "it returns a value that works when it is read, which its first call did not"
        if self.sampled and _outputs.samples(self.sampled[0]) != self.sampled[1]:
            return "its answer changed after it had returned; wait for what it starts"
        return None

    # Running.

    def first_run(self, iterations: int) -> object:
        """A batch that also finds out how the function behaves."""
        _seeds.seed_all(_seeds.CALL_SEED)
        states, others_ns = _seeds.states(), others_cpu_ns()
        self.run(iterations)
        was_helped = others_cpu_ns() - others_ns > HELPED_NS
        used = [name for name, state in _seeds.states().items() if states.get(name, state) != state]
        if any(map(_loop.is_lazy, self.outputs.values())) and not self.subject.is_judged:
            self.settles = True
            self.outputs = _loop.settle(self.outputs)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        is_alone = len(os.listdir("/proc/self/task")) == 1 and not was_helped
        return {"is_single_threaded": is_alone, "generators": used}

    def survey(self) -> dict[str, Any]:
        """What the first call has returned, and what further ones show of the function's state."""
        assert isinstance(self.subject, Drawn)

        def call_again() -> object:
            _seeds.seed_all(_seeds.CALL_SEED)
            self.run(1)
            return _outputs.samples(list(self.outputs.values()))

        found = self.subject.survey(call_again)
        return found | {"returned": _outputs.describe(self.outputs)}

    def before_check(self, setup: CheckSetup) -> None:
        self.setup = setup

    def calls(self, count: int) -> _card.Calls:
        """So many calls, on the buffers as they are now."""
        call = self.subject.call()
        return lambda begin, end: _loop.run(call, count, begin, end, self.settles)

    def run(self, iterations: int) -> None:
        """A batch that the host's clock times. A card is idle at both of its stamps."""
        count = iterations
        waits = self.waits()
        end = in_turn([*waits, self.stamp])
        self.before_calls(count)
        calls = self.calls(1 if self.recorder else count)
        self.lead_up(count)
        for wait in waits:
            wait()
        # One more, so that those that count find their own code in the caches.
        self.stamp()
        if self.recorder:
            result = None
            for _ in range(count):
                result = self.recorder.record(lambda: calls(self.stamp, end))
        else:
            result = calls(self.stamp, end)
        self.after_calls(count, result)

    def run_part(self, part: dict[str, Any]) -> object:
        """Calls that the card's clock times."""
        assert self.card is not None
        count = part["calls"]
        self.before_calls(count)
        calls = self.graphs.get(count) or self.calls(count)
        self.lead_up(count)
        self.card.cuda.synchronize()
        result, readings = self.card.run_part(calls, part["gate_ns"])
        self.after_calls(count, result)
        return readings

    def lead_up(self, count: int = 1) -> None:
        """The last of what is not timed."""
        if count:
            self.subject.lead_up()
        byte_count, self.bytes_to_flush = self.bytes_to_flush, 0
        if byte_count and self.card:
            self.card.flush(byte_count)
        elif byte_count:
            self.flusher.flush(byte_count, self.card_index)

    def ready(self) -> Callable[[], object]:
        """One call that no clock times. It returns once the device is idle."""
        self.before_calls(1)
        calls, wait = self.calls(1), in_turn(self.waits())
        self.lead_up()
        return lambda: calls(lambda: None, wait)

    def counts(self) -> object:
        return [
            own - other for own, other in zip(_libraries.counts(), self.others_counts, strict=True)
        ]

    def examine(self) -> dict[str, Any]:
        arrays = [*(leaf.value for leaf in self.subject.held), *self.outputs.values()]
        kinds = [kind for kind in map(kind_of, arrays) if kind]
        # The last call's outputs are freed before any instrument starts.
        del arrays
        self.before_calls(1)
        byte_count = _memory.of_a_call(self.ready, kinds, self.card_index)
        self.subject.after_calls()
        self.has_run = False
        return {"call_memory_bytes": byte_count, "longest": []}

    def capture(self, sizes: list[int]) -> None:
        assert self.card is not None
        sizes = [size for size in sizes if size > 1]
        self.graphs = {size: graph for size, graph in self.graphs.items() if size in sizes}
        for size in set(sizes) - self.graphs.keys():
            self.graphs[size] = self.card.capture(self.calls(size))

    def waits(self) -> list[_card.Stamp]:
        return _card.waits()

    def before_calls(self, count: int) -> None:
        if count:
            self.outputs, self.sampled = {}, None
            setup, self.setup = self.setup, None
            self.subject.before_calls(setup)
            _seeds.seed_for_a_call(self.seeded)

    def after_calls(self, count: int, result: Any) -> None:
        if count == 0:
            return
        if count > 1 and self.differs_on_a_repeat and not self.recorder:
            # Seeding and restoring are not timed, so only a further call gives the answer that is checked.
            result = self.ready()()
        self.has_run = True
        self.outputs = self.subject.outputs(result)
        self.subject.after_calls()
        if count == 1:
            changed = [leaf.value for leaf in self.changed_inputs()]
            values = [*self.outputs.values(), *changed]
            self.sampled = values, _outputs.samples(values)

    def changed_inputs(self) -> list[Any]:
        both = zip(self.subject.held, self.buffers, strict=False)
        return [leaf for leaf, buffer in both if buffer.role in ("out", "inout")]

    def flush(self, byte_count: int) -> None:
        """It is done just before the next calls."""
        self.bytes_to_flush = byte_count

    def record(self) -> None:
        # A hook would have torch.compile compile again, or break its graph.
        modules = {} if _libraries.compiled_graphs() else self.subject.modules()
        self.recorder = Recorder(modules, self.card is not None)

    def spans(self) -> object:
        recorder, self.recorder = self.recorder, None
        assert recorder is not None
        return self.subject.name, recorder.calls, recorder.write_trace(self.contents)


def in_turn(steps: list[_card.Stamp]) -> Callable[[], object]:
    if len(steps) == 1:
        return steps[0]

    def call_each() -> None:
        for step in steps:
            step()

    return call_each
