"""What a caller has allowed, carried down to wherever its agents are built.

A model's path may lie deep in what the caller gave, as in a list of opponents that holds
`"mcts:model=PATH"`. So each entry point opens a block, and nothing in between passes anything on.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from grid_envs.support import checks


class Permissions(NamedTuple):
    """Whether files may run code, and the names of what may differ from a model's training."""

    trust: bool = False
    named: frozenset[str] = frozenset()


_NONE = Permissions()
_given = ContextVar("consent", default=_NONE)


def current() -> Permissions:
    return _given.get()


def names_of(named: Iterable[str] | None) -> frozenset[str]:
    """What a `may_differ` argument names. One name may stand by itself."""
    return frozenset([named] if isinstance(named, str) else named or ())


@contextmanager
def permitting(trust: bool = False, named: Iterable[str] | None = None) -> Iterator[None]:
    """Within the block, add to what is allowed. `named` is usually the caller's env options."""
    before = current()
    trusted = checks.flag("trust", trust) or before.trust
    token = _given.set(Permissions(trusted, before.named | names_of(named)))
    try:
        yield
    finally:
        _given.reset(token)
