"""A problem, or a candidate for one."""

import ast
import contextlib
import copy
import json
import os
import re
import resource
import sys
import tempfile
import types
from collections.abc import Callable
from typing import Any

from . import (
    _arrays,
    _axes,
    _building,
    _card,
    _errors,
    _loading,
    _other_weights,
    _passes,
    _processes,
    _seeds,
    _sizes,
    _weights,
)
from ._axes import Point
from ._definitions import Definition
from ._drawn import Drawn
from ._errors import Refusal
from ._held import Held, is_tensor
from ._subject import CheckSetup, Program, Weights
from ._suites import Format
from ._tasks import Task

# The variables that name where compilers keep what they make.
CACHES = [
    *("TMPDIR", "HOME", "XDG_CACHE_HOME", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"),
    *("TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"),
]


def replace_assignments(tree: ast.Module, axes: Point, among: set[str] | None = None) -> None:
    """Gives each axis its value after each top-level statement that assigns to it, and is among those."""
    body: list[ast.stmt] = []
    for statement in tree.body:
        body.append(statement)
        if among is not None and ast.dump(statement) not in among:
            continue
        for name in _sizes.assigned_by(statement) & axes.keys():
            text = str(axes[name])
            try:
                value = ast.literal_eval(text)
            except (ValueError, SyntaxError):
                is_shape = re.fullmatch(r"\d+(x\d+)+", text)
                value = tuple(map(int, text.split("x"))) if is_shape else text
            new = ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value))
            body.append(ast.fix_missing_locations(ast.copy_location(new, statement)))
    tree.body = body


def load_problem(program: Program) -> types.ModuleType:
    path, axes = program["path"], _passes.case_axes(program)
    try:
        problem = _loading.load(path, lambda tree: replace_assignments(tree, axes))
    except (SyntaxError, ImportError) as error:
        raise Refusal(str(_errors.while_loading(error, is_brief=True))) from None
    for name in ("Model", "get_inputs", "get_init_inputs"):
        if not callable(getattr(problem, name, None)):
            raise Refusal(f"{os.path.basename(path)} has no `{name}`")
    statements = _loading.parse(program["path"]).body
    assigned = {name for statement in statements for name in _sizes.assigned_by(statement)}
    if unused := _passes.case_axes(program).keys() - assigned:
        raise Refusal(f"no top-level statement assigns to `{min(unused)}`, so --axis cannot set it")
    return problem


def interpret_triton_on(device: str) -> None:
    if device == "cpu":
        os.environ.setdefault("TRITON_INTERPRET", "1")


def make_ready_for_a_candidate(program: Program) -> None:
    # No other process loads what it leaves there, and candidates give their extensions the same names.
    for variable in CACHES:
        os.environ[variable] = os.path.join(program["own_folder"], variable.lower())
        os.makedirs(os.environ[variable], exist_ok=True)
    tempfile.tempdir = None
    # torch.compile's pool of processes needs /dev/shm, which is shared with all other programs.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # What it prints is in its feedback, although its process is killed.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def model_class(path: str, program: Program) -> Any:
    """An axis holds for the assignments that it has copied from its problem. Others are its own."""
    axes, copied = (
        _passes.case_axes(program),
        set(map(ast.dump, _loading.parse(program["path"]).body)),
    )
    return _loading.function_of(
        path, "ModelNew", lambda tree: replace_assignments(tree, axes, copied)
    )


def format_of(program: Program, device: str) -> Format:
    description = json.loads(program["suite"] or "")
    if "refusal" in description:
        raise Refusal(description["refusal"])
    formats: dict[str, Callable[..., Format]] = {"definition": Definition, "task": Task}
    own = formats[description["format"]](description, program["case_axes"], device)
    if program["candidate"]:
        own.admit(program["candidate"], device)
    return own


def check(program: Program) -> Callable[[], None]:
    """Loads the problem, and returns what loads its candidate. Neither is called."""
    device, path = _card.device_name(0), program["candidate"] or ""
    interpret_triton_on(device)
    own = format_of(program, device) if program["suite"] else load_problem(program)

    def load_candidate() -> None:
        make_ready_for_a_candidate(program)
        if isinstance(own, Format):
            own.candidate(path, program["own_folder"])
        else:
            model_class(path, program)

    return load_candidate


class Problem(Drawn):
    """Until `load` it has only inputs, and no code of a candidate's has run."""

    is_judged = True

    def __init__(self, program: Program, device: str, names: list[str]) -> None:
        self.torch: Any = sys.modules["torch"]
        self.program = program
        self.name = program["variant"]
        self.is_trained = _passes.pass_of(program) is not None
        self.torch.set_grad_enabled(self.is_trained)
        if program["candidate"] and device == "cpu":
            limit = _processes.data_bytes() + int(0.8 * program["memory_bytes"])
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        self.keywords = {}
        super().__init__(self.inputs, names, program, device)
        self.synchronize = getattr(self.torch._C, "_cuda_synchronize", None)
        self.is_initialized = self.torch.cuda.is_initialized
        self.advice: str | None = None
        self.function = tuple
        self.weights = Held(None)

    def load(self) -> None:
        if self.program["candidate"]:
            make_ready_for_a_candidate(self.program)
        self.load_function()
        if not self.program["buffers"]:
            self.first_state = self.weights.snapshot()

    def load_function(self) -> None:
        raise NotImplementedError

    def make_inputs(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def inputs(self) -> tuple[Any, ...]:
        """A seed that the problem sets is ignored, or a candidate could remember its one answer."""
        torch = self.torch
        manual_seed = torch.manual_seed
        torch.manual_seed = torch.random.manual_seed = lambda _: torch.default_generator
        try:
            with contextlib.nullcontext() if self.device == "cpu" else torch.device(self.device):
                made = self.make_inputs()
        finally:
            torch.manual_seed = torch.random.manual_seed = manual_seed
        for tensor in filter(is_tensor, made if self.is_trained else ()):
            tensor.detach_().requires_grad_(tensor.is_floating_point())
        return made

    def outputs(self, result: Any) -> dict[str, Any]:
        return super().outputs(result) | self.weights.left_behind()

    def waits(self) -> list[_card.Stamp]:
        has_a_card = self.device != "cpu" or self.is_initialized()
        return [self.synchronize] if self.synchronize and has_a_card else []

    def compiled_if_asked(self, function: Any) -> Any:
        return self.torch.compile(function) if self.program["is_compiled"] else function


class OfASuite(Problem):
    def __init__(self, program: Program, device: str) -> None:
        if program["precision"] in ("f16", "bf16"):
            raise Refusal("this problem says itself what types it has; leave out --precision")
        interpret_triton_on(device)
        self.format = format_of(program, device)
        super().__init__(program, device, self.format.names)

    def make_inputs(self) -> tuple[Any, ...]:
        return tuple(_weights.placed(self.format.inputs(self.device), self.device, None))

    def load_function(self) -> None:
        if path := self.program["candidate"]:
            self.function = self.format.candidate(path, self.program["own_folder"])
        else:
            self.function = self.compiled_if_asked(self.format.reference())

    def lead_up(self) -> None:
        self.format.before_a_call(self.device)


class OfKernelBench(Problem):
    def __init__(self, program: Program, device: str) -> None:
        element = "f32" if program["precision"] == "tf32" else program["precision"]
        self.dtype = (
            getattr(sys.modules["torch"], _arrays.ELEMENTS[element][0]) if element else None
        )
        interpret_triton_on(device)
        self.problem = load_problem(program)
        if not program["buffers"]:
            _sizes.refuse_if_too_large(self.problem, self.dtype, device, program["memory_bytes"])
        self.usual_fingerprints: dict[str, _building.Fingerprint | None] = {}
        self.candidate: Any = None
        self.models: dict[Weights, tuple[Any, Held]] = {}
        super().__init__(program, device, _axes.positional(self.problem.Model.forward)[1:])

    def find_incoming(self, arguments: tuple[Any, ...]) -> list[_arrays.Layout]:
        self.function = self.built(self.problem.Model, self.seed, lambda *_: None)
        _weights.place(self.function, self.device, self.dtype)
        return super().find_incoming(arguments)

    def load_function(self) -> None:
        if path := self.program["candidate"]:
            self.candidate = model_class(path, self.program)
        self.use("usual")

    def make_inputs(self) -> tuple[Any, ...]:
        return self.placed(tuple(self.problem.get_inputs()))

    def placed(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(_weights.placed(values, self.device, self.dtype))

    def built(self, model_class: Any, seed: int, visitor: _building.Visitor) -> Any:
        _seeds.seed_all(seed)
        arguments = self.placed(tuple(self.problem.get_init_inputs()))
        _seeds.seed_all(seed)
        with _building.visiting(visitor):
            model = model_class(*copy.deepcopy(arguments))
        if not isinstance(model, self.torch.nn.Module):
            raise Refusal(f"`{model_class.__name__}` is no torch.nn.Module", "compile")
        _building.visit(model, visitor)
        return model

    def use(self, weights: Weights) -> None:
        if weights not in self.models:
            # Only one trial's model is held at a time, to spare the memory.
            self.models = {own: model for own, model in self.models.items() if own == "usual"}
            model = self.model_with(weights)
            _weights.place(model, self.device, self.dtype)
            self.models[weights] = self.compiled_if_asked(model), Held(model)
            self.models[weights][1].follow(self.reference)
        self.function, self.weights = self.models[weights]

    def model_with(self, weights: Weights) -> Any:
        """Both sides are built under one seed, and weights are then copied where names match."""
        seed = self.seed + (weights != "usual")
        moves = _other_weights.Moves(weights, self.reference, self.program["precision"])
        reference = self.built(self.problem.Model, seed, moves.move)
        if weights == "usual":
            self.usual_fingerprints = _other_weights.fingerprints(reference)
        else:
            moves.find(reference, self.usual_fingerprints)
        if moves.moves:
            del reference
            with moves.as_they_are_drawn():
                reference = self.built(self.problem.Model, seed, moves.move)
        if not self.candidate:
            return reference

        history: _weights.History = set()

        def move_and_note(module: Any, key: str, tensor: Any) -> None:
            moves.move(module, key, tensor)
            if own := _building.fingerprint(tensor):
                history.add((id(module), key, own))

        with moves.as_they_are_drawn():
            model = self.built(self.candidate, seed, move_and_note)
        copied = _weights.copy_by_name(reference, model, history)
        if weights == "usual":
            self.advice = _weights.advice(reference, model, copied)
        return model

    def before_calls(self, setup: CheckSetup | None) -> None:
        if self.models:
            self.use(setup["weights"] if setup else "usual")
        super().before_calls(setup and {**setup, "weights": "usual"})

    def explain(self, error: BaseException) -> str:
        """What to add to an exception's text."""
        words = str(error).lower()
        is_about_types = "dtype" in words or "scalar type" in words or "type (" in words
        if self.dtype in (None, self.torch.float32) or not is_about_types:
            return ""
        return (
            "; --precision casts inputs, weights and attributes, but not a tensor that `forward` makes, "
            "so give that its input's dtype"
        )
