"""Calling a step kernel from Python with little overhead.

Numba converts every array argument from Python at each call. For the two dozen arrays of a step
kernel, that takes several times longer than stepping one game. So the arrays are kept in a frame.
"""

import functools
from collections.abc import Callable
from typing import cast

import numba
from numba import types

from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.jit import Kernel
from grid_envs.compiled.per_game import frames
from grid_envs.compiled.per_game.linking import Linked
from grid_envs.support.arrays import Ints

Arguments = tuple[object, ...]


class StepKernel:
    """Calls the part `step(*changing, *fixed, first, last)` for the games from `first` to `last`.

    The code serves any shape of the arrays in `fixed`, but a `Scope` there has its own constants.

    `aim(changing)` puts other arrays of the same types in place of the first arguments. The caller
    keeps those alive, and nothing checks them.
    """

    def __init__(self, step: Callable[..., None], changing: Arguments, fixed: Arguments) -> None:
        self.fixed = fixed
        kind = numba.typeof(changing)
        self._linked = Linked(step, frames.STEP, fixed, tuple(kind), free_axes=2)
        self.aim: Callable[[Arguments], None] = self._calling(frames.fill, kind)
        self.aim(changing)

    @functools.cached_property
    def on_span(self) -> Callable[[int, int], None]:
        """Steps the games from `first` up to `last`, without the GIL."""
        return self._calling(frames.step_span, types.int64, types.int64)

    @functools.cached_property
    def on_first(self) -> Callable[[], None]:
        """Steps the first game."""
        return self._calling(frames.step_first)

    @functools.cached_property
    def on_each(self) -> Callable[[Ints], None]:
        """Steps the listed games."""
        return self._calling(frames.step_each, types.int64[::1])

    def _calling(self, kernel: Callable[..., None], *kinds: NumbaType) -> Callable[..., None]:
        code = cast(Kernel, kernel).compile((types.int64, *kinds))
        call = functools.partial(code, self._linked.address)
        # The frame's address is valid only while its owner lives. A subclass of `partial` could
        # declare this attribute, but would be slower to call.
        call.owner = self._linked  # type: ignore[attr-defined]
        return call
