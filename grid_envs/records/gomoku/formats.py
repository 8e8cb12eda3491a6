"""The `.psq` and SGF formats, as the general reader and writer of records use them."""

from grid_envs.inarow.kernels.rules import RULES
from grid_envs.records.game_hint import NamedGame
from grid_envs.records.gomoku import games, psq, sgf
from grid_envs.records.gomoku.sgf import declared_encoding
from grid_envs.records.record import Record
from grid_envs.support import checks

__all__ = ["WRITERS", "check_rule", "declared_encoding", "find_game"]

WRITERS = {".psq": psq.dumps, ".sgf": sgf.dumps}


def check_rule(named: NamedGame) -> None:
    """Refuse a rule that the caller named, if there is no such rule."""
    if named.rule is not None:
        checks.choice("rule", named.rule, RULES)


def find_game(text: str, named: NamedGame) -> Record | None:
    """Read the first `.psq` or SGF game in a text, or return None if the text has neither.

    Anything may come before the game, such as a title or the headers of an email.
    """
    psq_start = psq.START.search(text)
    sgf_start = sgf.START.search(text)
    if psq_start and (sgf_start is None or psq_start.start() < sgf_start.start()):
        record = psq.loads(text[psq_start.start() :], named)
    elif sgf_start:
        record = sgf.loads(text[sgf_start.start() :], named)
    else:
        return None
    return games.under_named_id(record, named)
