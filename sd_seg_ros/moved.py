"""Keeps a module that has moved importable from where an earlier release had it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType


class MovedModules(Loader):
    """Old and new names are relative to `package`. Both then give the same module."""

    def __init__(self, package: str, moves: Mapping[str, str]) -> None:
        self.moves = {f"{package}.{old}": f"{package}.{new}" for old, new in moves.items()}
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.moves else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.moves[module.__name__])
