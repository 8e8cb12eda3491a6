"""What a caller has allowed, carried down to wherever the caller's agents are built.

A model's path may lie deep in an argument, as in a list of opponents that holds
`"mcts:model=PATH"`. So each entry point opens a `permitting` block, and the functions in between
need no parameters for it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from grid_envs.registry import PRESETS
from grid_envs.support import checks

BULKY_OPTIONS = ("opponent", "starts")
"""Options that are no rules, and whose values can be huge. A provenance leaves them out."""


class Permissions(NamedTuple):
    """Whether model files may run code, and how a game may differ from a model's training.

    :param trust: Whether a file may ask for more than the allow-list.
    :param may_differ: The names that the caller gave in `may_differ`.
    :param passed_options: The names of the env options that the caller passed.
    """

    trust: bool = False
    may_differ: frozenset[str] = frozenset()
    passed_options: frozenset[str] = frozenset()


_NOTHING_ALLOWED = Permissions()
_current = ContextVar("permissions", default=_NOTHING_ALLOWED)


def current() -> Permissions:
    """Return all that the enclosing `permitting` blocks allow."""
    return _current.get()


@contextmanager
def permitting(
    trust: bool = False,
    may_differ: Iterable[str] | None = None,
    passed_options: Iterable[str] | None = None,
) -> Iterator[None]:
    """Within the block, add to what is allowed. The parameters are the fields of `Permissions`."""
    before = current()
    within = Permissions(
        trust=checks.flag("trust", trust) or before.trust,
        may_differ=before.may_differ | names_of(may_differ),
        passed_options=before.passed_options | names_of(passed_options),
    )
    token = _current.set(within)
    try:
        yield
    finally:
        _current.reset(token)


def names_of(may_differ: Iterable[str] | None) -> frozenset[str]:
    """Return the names in a `may_differ` argument, which may also be a single name."""
    if isinstance(may_differ, str):
        return frozenset([may_differ])
    return frozenset(may_differ or ())


def options_passed(arguments: Mapping[str, object], env_id: str | None = None) -> list[str]:
    """Return the names of those keyword arguments of an env that the user must have passed.

    `gym.make` merges an ID's own options into the user's. So an option counts as the user's only
    if the ID doesn't set it to that value. An env isn't told its ID while it is being made, and
    then any ID may have set the option.
    """
    presets = [PRESETS[env_id]] if env_id in PRESETS else PRESETS.values()
    set_by_ids = {repr(option) for preset in presets for option in preset.options.items()}
    return [
        name
        for name, value in arguments.items()
        if name not in BULKY_OPTIONS and repr((name, value)) not in set_by_ids
    ]
