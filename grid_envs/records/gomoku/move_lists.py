"""What is special about move lists of five in a row: a named rule, and a board that may grow."""

import warnings
from collections.abc import Mapping

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.game import Game
from grid_envs.records.game_hint import NamedGame
from grid_envs.records.gomoku import games
from grid_envs.records.gomoku.options import rule_options
from grid_envs.records.record import Record

_LARGE_SIDE = 20  # The side of the board for moves that don't fit the usual one.


def id_for_named_rule(named: NamedGame) -> str | None:
    """The ID of the rule that the caller named, if they named one."""
    return None if named.rule is None else games.env_id_of(named.rule)


def merge_ids(candidates: Mapping[str, Game]) -> list[str]:
    """The candidates' IDs, with freestyle Gomoku first and in place of every five in a row.

    Most lists are legal under all the rules, and they would otherwise be refused as ambiguous.
    """
    others = [env_id for env_id, game in candidates.items() if games.rule_of(game) is None]
    return [games.env_id_of("freestyle"), *others]


def options_to_try(env_id: str, named: NamedGame) -> list[dict[str, object]]:
    """The options to read a list under, in order. Only five in a row has a second choice."""
    options = {**named.options, **rule_options(named.rule)}
    if _board_may_grow(env_id, named):
        return [options, options | {"size": _LARGE_SIDE}]
    return [options]


def warn_of_a_larger_board(record: Record, named: NamedGame) -> None:
    if not _board_may_grow(record.env_id, named):
        return
    if record.options["size"] != make_options(record.env_id).rules()["size"]:
        board = f"{_LARGE_SIDE}x{_LARGE_SIDE}"
        warnings.warn(f"the moves don't fit the usual board, so it is {board}", stacklevel=1)


def _board_may_grow(env_id: str, named: NamedGame) -> bool:
    """Whether the moves decide the size of the board."""
    return env_id in games.ENV_IDS and "size" not in named.options
