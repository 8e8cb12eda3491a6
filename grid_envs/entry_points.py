"""Entry points for users' games, as text, since only then can Gymnasium store a spec as JSON.

Gymnasium looks `"module:name"` up as an attribute of the module, which is this one. The name is
`"PART MODULE ID"`: the kind of env, the module of the game's class, and the registered ID. Stored
specs name this module and its function `restore`, so both keep their names.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Self

from gymnasium.envs.registration import EnvSpec

from grid_envs import registry

_PARTS = ("entry_point", "vector_entry_point")

Maker = Callable[..., object]


class _EntryPoint(str):
    """Text whose pickle also holds the game's class, so that a notebook's game reaches a worker."""

    maker: Maker

    def __reduce__(self) -> tuple[object, ...]:
        return restore, (str(self), self.maker)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def name_entry_points(spec: EnvSpec) -> None:
    """Give a registered spec text in place of the functions that make its envs."""
    module = registry.preset(spec.id).family.load("game").__module__
    for part in _PARTS:
        text = f"{__name__}:{part} {module} {spec.id}"
        setattr(spec, part, restore(text, getattr(spec, part)))


def restore(text: str, maker: Maker) -> str | Maker:
    """Return the text if it leads to the maker in this process. Otherwise return the maker."""
    _, _, name = text.partition(":")
    part, _, env_id = name.split(" ")
    if env_id not in registry.PRESETS or _maker(part, env_id) != maker:
        return maker
    entry_point = _EntryPoint(text)
    entry_point.maker = maker
    return entry_point


def _maker(part: str, env_id: str) -> Maker:
    maker: Maker | str = registry.preset(env_id).family.entry_points()[part]
    return pkgutil.resolve_name(maker) if isinstance(maker, str) else maker


def __getattr__(name: str) -> Maker:
    """Return what makes the envs of an ID. For an unknown ID, import its game's module first."""
    words = name.split(" ")
    if len(words) != 3 or words[0] not in _PARTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    part, module, env_id = words
    if env_id not in registry.PRESETS:
        importlib.import_module(module)
    return _maker(part, env_id)
