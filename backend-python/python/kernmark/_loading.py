"""Imports the user's files, and keeps track of what they bring in."""

import ast
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path

from . import _errors

LOADED: dict[str, types.ModuleType] = {}


def load(path: str, edit: Callable[[ast.Module], None] | None = None) -> types.ModuleType:
    """Imports a file once, as `import` would from beside it. `edit` may change it first."""
    if path in LOADED:
        return LOADED[path]
    folder, name = os.path.dirname(os.path.realpath(path)), Path(path).stem
    # Under its own name if that is free, so that a neighbour's import of it finds this one.
    if not name.isidentifier() or name in sys.modules or is_installed(name, folder):
        name = f"kernmark_file_{len(LOADED)}"
    if folder not in sys.path:
        sys.path.insert(0, folder)
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    tree = ast.parse(Path(path).read_bytes(), path)
    if edit:
        edit(tree)
    sys.argv[:] = [path]
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    LOADED[path] = module
    return module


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
