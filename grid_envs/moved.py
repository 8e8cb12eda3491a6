"""Module paths of earlier releases, which users' programs and pickles still hold."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {  # An old path, and the modules that now hold its names.
    "agents.gomocup": ("inarow.gomocup.manager",),
    "agents.network": ("game2048.agents.network",),
    "agents.td": ("game2048.agents.td",),
    "core.window": ("display.window",),
    "game2048.ntuples": ("game2048.agents.ntuples",),
    "game2048.options": ("game2048.migration",),
    "inarow.agents.greedy": ("inarow.migration",),
    "inarow.engine": ("inarow.migration",),
    "inarow.options": ("inarow.migration",),
    "inarow.opponents": ("inarow.migration", "inarow.agents.perfect", "inarow.agents.search"),
}
_PREFIX = "grid_envs."


class _OldPaths(MetaPathFinder, Loader):
    """Imports an old path as a module that holds the names of its successors."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.startswith(_PREFIX) and fullname.removeprefix(_PREFIX) in MOVED:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        for successor in MOVED[module.__name__.removeprefix(_PREFIX)]:
            for name, value in vars(importlib.import_module(_PREFIX + successor)).items():
                if name in ("__all__", "__doc__") or not name.startswith("__"):
                    setattr(module, name, value)


def install() -> None:
    sys.meta_path.append(_OldPaths())
