"""A step kernel with its arguments kept in a frame.

Numba converts every array argument from Python at each call. For the two dozen arrays of a step
kernel, that takes several times longer than stepping one game.
"""

import functools
from collections.abc import Callable
from typing import cast

import numba
from numba import types

from grid_envs.compiled import frames
from grid_envs.compiled.frames import Arguments, Frame
from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.jit import Kernel, brief_kernel, kernel
from grid_envs.support.arrays import Ints


class Pinned:
    """Calls `step(*changing, *fixed, first, last)` for the games from `first` to `last`.

    `aim(changing)` puts other arrays of the same types in place of the first arguments. The caller
    keeps those alive, and nothing checks them.
    """

    aim: Callable[[Arguments], None]
    on_span: Callable[[int, int], None]
    """Step the games from `first` up to `last`, without the GIL."""
    on_each: Callable[[Ints], None]
    """Step the listed games."""

    def __init__(self, step: Callable[..., None], changing: Arguments, fixed: Arguments) -> None:
        kind = numba.typeof(changing + fixed)
        frame = Frame(cast(Kernel, step), (*kind, types.int64, types.int64), changing + fixed)

        def bound(caller: object, *rest: NumbaType) -> Callable[..., None]:
            code = cast(Kernel, caller).compile((types.TypeRef(kind), types.int64, *rest))
            # Only the type of the first argument matters. Its value keeps the frame alive.
            return functools.partial(code, frame, frame.address)

        fill = cast(Kernel, frames.fill).compile((types.int64, numba.typeof(changing)))
        self.aim = functools.partial(fill, frame.address)
        self.on_span = bound(_on_span, types.int64, types.int64)
        self.on_each = bound(_on_each, types.int64[::1])


@kernel
def _on_span(kind: NumbaType, frame: int, first: int, last: int) -> None:
    frames.call(frame, (*frames.load(frame, kind), first, last), types.none)


@brief_kernel
def _on_each(kind: NumbaType, frame: int, games: Ints) -> None:
    for game in games:
        frames.call(frame, (*frames.load(frame, kind), game, game + 1), types.none)
