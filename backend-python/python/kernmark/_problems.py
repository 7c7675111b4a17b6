"""A problem in KernelBench's format, or a candidate for one."""

import ast
import contextlib
import copy
import os
import re
import resource
import sys
import types
from typing import Any

from . import _arrays, _axes, _card, _errors, _loading, _processes, _seeds, _sizes
from ._axes import Point
from ._errors import Refusal
from ._functions import Drawn
from ._subject import Call, Program
from ._values import Leaf, parts, with_leaves


def replace_assignments(tree: ast.Module, axes: Point) -> None:
    """Gives each axis its value after each top-level statement that assigns to it."""
    body: list[ast.stmt] = []
    for statement in tree.body:
        body.append(statement)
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


def load(path: str, axes: Point, names: list[str], kind: str) -> types.ModuleType:
    try:
        module = _loading.load(path, lambda tree: replace_assignments(tree, axes))
    except (SyntaxError, ImportError) as error:
        raise Refusal(str(_errors.while_loading(error, is_brief=True)), kind) from None
    for name in names:
        if not callable(getattr(module, name, None)):
            raise Refusal(f"{os.path.basename(path)} has no `{name}`", kind)
    return module


def load_problem(program: Program) -> types.ModuleType:
    names = ["Model", "get_inputs", "get_init_inputs"]
    problem = load(program["path"], program["case_axes"], names, "invalid")
    statements = _loading.parse(program["path"]).body
    assigned = {name for statement in statements for name in _sizes.assigned_by(statement)}
    if unused := program["case_axes"].keys() - assigned:
        raise Refusal(f"no top-level statement assigns to `{min(unused)}`, so --axis cannot set it")
    return problem


def load_candidate(path: str, program: Program) -> types.ModuleType:
    # Candidates give their extensions the same names, and one that is killed leaves a lock.
    os.environ["TORCH_EXTENSIONS_DIR"] = program["extensions"]
    # The problem's own file may be given as a candidate too.
    _loading.LOADED.pop(path, None)
    return load(path, program["case_axes"], ["ModelNew"], "compile")


def classes(program: Program) -> None:
    load_problem(program)
    if program["candidate"]:
        load_candidate(program["candidate"], program)


def own_names() -> dict[tuple[str, str], object]:
    """Each function of this package, and each method."""
    found = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != __package__:
            continue
        for key, value in vars(module).items():
            if callable(value):
                found[name, key] = value
            if isinstance(value, type) and value.__module__ == name:
                found |= {(key, own): each for own, each in vars(value).items() if callable(each)}
    return found


class Problem(Drawn):
    """Its last buffer is the seed of the weights."""

    is_judged = True

    def __init__(self, program: Program, device: str) -> None:
        self.torch = torch = sys.modules["torch"]
        self.name = program["variant"]
        self.device = device
        self.configure(program["precision"])
        self.problem = load_problem(program)
        # A candidate that replaces torch's generators must not get to choose its inputs.
        self.own_torch = types.ModuleType("torch")
        vars(self.own_torch).update(vars(torch))
        if vars(self.problem).get("torch") is torch:
            vars(self.problem)["torch"] = self.own_torch
        if not program["buffers"]:
            _sizes.refuse_if_too_large(self.problem, self.dtype, device, program["memory_bytes"])
        if program["candidate"] and device == "cpu":
            limit = _processes.data_bytes() + int(0.8 * program["memory_bytes"])
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

        names = _axes.positional(self.problem.Model.forward)[1:]
        super().__init__(self.inputs, names, program)
        self.held.append(Leaf("weights", 0, _arrays.Numbers()))
        self.seed = program["seed"]
        self.synchronize = getattr(torch._C, "_cuda_synchronize", None)
        self.is_initialized = torch.cuda.is_initialized
        self.plain_types = (torch.Tensor, torch.nn.Parameter)
        self.group = os.getpgrp()
        _processes.adopt_orphans()
        self.own_names = own_names()
        self.candidate = load_candidate(program["candidate"], program) if program["candidate"] else None
        self.models = {0: self.model(self.seed)}

    def configure(self, precision: str | None) -> None:
        torch = self.torch
        torch.set_grad_enabled(False)
        element = "f32" if precision == "tf32" else precision
        self.dtype = getattr(torch, _arrays.ELEMENTS[element][0]) if element else None

    def inputs(self) -> tuple[Any, ...]:
        """A seed that `get_inputs` sets is ignored, or a candidate could remember its one answer."""
        own = vars(self.own_torch)
        manual_seed, own["manual_seed"] = own["manual_seed"], lambda _: own["default_generator"]
        try:
            with contextlib.nullcontext() if self.device == "cpu" else own["device"](self.device):
                return self.placed(tuple(self.problem.get_inputs()))
        finally:
            own["manual_seed"] = manual_seed

    def placed(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        def place(value: Any, kind: _arrays.Kind) -> Any:
            if not isinstance(kind, _arrays.Torch):
                return value
            dtype = self.dtype if kind.base.is_floating_point(value) else None
            return kind.base.to(value, self.device, dtype)

        new = [place(value, kind) for _, value, kind in parts("", values) if kind]
        return tuple(with_leaves(values, iter(new)))

    def built(self, model_class: Any, seed: int) -> Any:
        _seeds.seed_all(seed)
        arguments = self.placed(tuple(self.problem.get_init_inputs()))
        _seeds.seed_all(seed)
        return model_class(*copy.deepcopy(arguments))

    def model(self, seed: int) -> Any:
        """Both sides are built under one seed, and weights are then copied where names match."""
        model = self.built(self.problem.Model, seed)
        if self.candidate:
            weights = model.state_dict()
            model = self.built(self.candidate.ModelNew, seed)
            if not isinstance(model, self.torch.nn.Module):
                raise Refusal("`ModelNew` is no torch.nn.Module", "compile")
            for name, own in model.state_dict().items():
                if name in weights and getattr(own, "shape", None) == weights[name].shape:
                    own.copy_(weights[name])
        model.to(self.device, self.dtype)
        return model

    def hold(self, index: int, value: Any) -> None:
        super().hold(index, value)
        if index == len(self.layouts) and value not in self.models:
            self.models[value] = self.model(self.seed + value)

    def call(self) -> Call:
        return Call(self.models[self.held[-1].value], self.current_arguments(), {})

    def waits(self) -> list[_card.Stamp]:
        has_a_card = self.device != "cpu" or self.is_initialized()
        return [self.synchronize] if self.synchronize and has_a_card else []

    def fault(self, outputs: dict[str, Any]) -> str | None:
        if self.candidate is None:
            return None
        for name, value in outputs.items():
            if isinstance(value, self.plain_types) and type(value) not in self.plain_types:
                return f"`{name}` is a {type(value).__name__}, which can put off its work; return a plain tensor"
        now = own_names()
        for (owner, name), value in self.own_names.items():
            if now.get((owner, name)) is not value:
                return f"it replaced the judge's own `{owner}.{name}`"
        if _processes.has_left(self.group):
            return "it keeps a process outside its own group, which could slow the reference down"
        return None
