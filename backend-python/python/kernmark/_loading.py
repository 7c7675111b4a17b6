"""Imports the user's files, and keeps track of what they bring in."""

import ast
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import _errors, _reports
from ._decorators import MARKS

LOADED: dict[str, types.ModuleType] = {}


def load(path: str, edit: Callable[[ast.Module], None] | None = None) -> types.ModuleType:
    """Imports a file once, as `import` would from beside it. `edit` may change it first."""
    if path in LOADED:
        return LOADED[path]
    tree = parse(path)
    root, name = place_of(path, is_in_a_package=has_relative_imports(tree))
    if root not in sys.path:
        sys.path.insert(0, root)
    if package := name.rpartition(".")[0]:
        importlib.import_module(package)
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if edit:
        edit(tree)
    sys.argv[:] = [path]
    code = compile(tree, path, "exec", dont_inherit=True)
    exec(code, vars(module))
    if not _reports.MARKS and MARKS not in vars(module) and makes_reports(tree):
        # It makes its benchmarks only when it is run.
        with contextlib.suppress(SystemExit):
            exec(code, vars(module) | {"__name__": "__main__"})
    LOADED[path] = module
    return module


def function_of(
    path: str, name: str, edit: Callable[[ast.Module], None] | None = None
) -> Callable[..., Any]:
    """What a candidate's file calls so."""
    # The problem's own file may be given as a candidate too.
    LOADED.pop(path, None)
    try:
        function: Callable[..., Any] | None = getattr(load(path, edit), name, None)
    except (SyntaxError, ImportError) as error:
        raise _errors.while_loading(error, is_brief=True) from None
    if not callable(function):
        raise _errors.Refusal(f"{os.path.basename(path)} has no `{name}`", "compile")
    return function


def place_of(path: str, is_in_a_package: bool) -> tuple[str, str]:
    """The folder to import a file from, and its module's name.

    That is its own name if it is free, so that a neighbour's import of it finds this one. A pool's
    fresh interpreters must be able to import whichever it is.
    """
    file = Path(path).resolve()
    root, parts = file.parent, [Path(path).stem]
    while is_in_a_package and (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts)
    is_taken = name in sys.modules or len(parts) == 1 and is_installed(name, str(root))
    if not is_taken and parts[-1].isidentifier() and parts[-1] == file.stem:
        return str(root), name
    alias = f"kernmark_file_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    # A confined candidate may not write there, and starts no such pool.
    with contextlib.suppress(FileExistsError, PermissionError):
        Path(_errors.PACKAGE).with_name(f"{alias}.py").symlink_to(file)
    return str(root), ".".join([*parts[:-1], alias])


def makes_reports(tree: ast.Module) -> bool:
    names = {getattr(node, "attr", None) or getattr(node, "id", None) for node in ast.walk(tree)}
    defined = {getattr(node, "name", None) for node in tree.body}
    return "perf_report" in names and not defined & {"Model", "ModelNew"}


def has_relative_imports(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))


def parse(path: str) -> ast.Module:
    return ast.parse(Path(path).read_bytes(), path)


def is_installed(name: str, folder: str) -> bool:
    elsewhere = [entry for entry in sys.path if entry != folder]
    return importlib.machinery.PathFinder.find_spec(name, elsewhere) is not None


def users_files() -> list[str]:
    """The files of the user's own that have been imported."""
    modules = [module for module in list(sys.modules.values()) if type(module) is types.ModuleType]
    paths = {vars(module).get("__file__") for module in modules}
    built = os.environ.get("TORCH_EXTENSIONS_DIR", "\0")
    return sorted(
        path
        for path in paths
        if isinstance(path, str)
        and os.path.isabs(path)
        and _errors.is_users(path)
        and not path.startswith(built)
        # What torch.compile writes is no source.
        and "torchinductor" not in path
    )


class OldTree:
    """Under `--against`, finds in the commit's tree what an import would take from the work tree."""

    def __init__(self, work_tree: str, old_tree: str) -> None:
        self.work_tree = Path(work_tree)
        self.old_tree = Path(old_tree)

    def twin(self, path: str) -> str | None:
        real = Path(path).resolve()
        is_new = real.is_relative_to(self.work_tree) and not real.is_relative_to(self.old_tree)
        if not is_new or not _errors.is_users(str(real)):
            return None
        return str(self.old_tree / real.relative_to(self.work_tree))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        finders = [finder for finder in sys.meta_path if finder is not self]
        found = next(filter(None, (own.find_spec(name, path, target) for own in finders)), None)
        if found is None:
            # The work tree may have lost a module that the commit has.
            folders = [twin for entry in path or sys.path if (twin := self.twin(entry))]
            return importlib.machinery.PathFinder.find_spec(name, folders)
        if not found.has_location:
            if found.submodule_search_locations:
                folders = [self.twin(own) or own for own in found.submodule_search_locations]
                found.submodule_search_locations = folders
            return found
        old = self.twin(str(found.origin))
        if old is None:
            return found
        if not os.path.exists(old):
            raise ImportError(f"the old version would use {found.origin} as it is now; commit it")
        return importlib.util.spec_from_file_location(name, old)
