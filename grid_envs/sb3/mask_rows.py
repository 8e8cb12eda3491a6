"""A batch of masks as SB3 wants it: a list with an array for each game.

sb3-contrib joins that list again with `np.stack` at every step, which takes far longer than the
step itself. So the list's last array uses NumPy's `__array_function__` protocol to answer that one
call with a copy of the batch that the rows are views of. In all else it is a plain array.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from grid_envs.support.arrays import Array, Bools

_MANY = 32  # With fewer games, `np.stack` is as quick by itself.


def mask_rows(masks: Bools) -> list[Array]:
    rows = list(masks)
    if len(rows) >= _MANY:
        last = rows[-1].view(_LastRow)
        last.whole, last.others = masks, rows[:-1]
        rows[-1] = last
    return rows


class _LastRow(np.ndarray[Any, np.dtype[np.bool_]]):
    whole: Bools | None = None  # A copy or view of the row has neither of these.
    others: list[Array]

    def __array_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: Any,
        kwargs: Mapping[str, Any],
    ) -> Any:
        if func is np.stack and len(args) == 1 and not kwargs and self.whole is not None:
            given, own = args[0], [*self.others, self]
            if len(given) == len(own) and all(map(operator.is_, given, own)):
                return self.whole.copy()
        return super().__array_function__(func, types, args, kwargs)

    def __array_wrap__(self, array: Any, context: object = None, scalar: bool = False, /) -> Any:
        """Leave what is computed from the row a plain array or number."""
        return np.asarray(array)[()]
