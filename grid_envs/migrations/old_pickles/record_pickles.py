"""Migrations of the pickled recording wrappers of releases 0.1 to 0.3."""

from typing import Any

from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.records.record import recording_class


def wrapper(old: OldPickle) -> None:
    old.drop("_game")
    old.move("folder", "last_path", recorder="_recorder", unsaved="_unsaved", next_number="_number")


def recording(old: OldPickle) -> None:
    old.move("engine", "game", "board", "accepted", "refused", "turn", rng_state="stream")
    old.fields.setdefault("turn", None)


def recorder(old: OldPickle) -> None:
    old.drop("_players", "_shown")
    old.move(env_id="_env_id", recording="_recording")
    if "_record" in old.attributes:
        old.fields |= _fields_of_first_recorder(old)
    old.fields["from_a_state"] = old.take("_loaded", False)
    old.fields["score_at_start"] = old.take("_score_before", 0)
    if "_passed" in old.attributes:
        old.move(actions_by_checksum="_passed", last_checksum="_latest")
    else:  # Up to 0.2, a recorder didn't follow `set_state`.
        followed = old.fields["recording"]
        checksum = followed.engine.get_state().checksum
        old.fields["actions_by_checksum"] = {checksum: len(followed.accepted)}
        old.fields["last_checksum"] = checksum


def _fields_of_first_recorder(old: OldPickle) -> dict[str, Any]:
    """0.1's recorder held the env, the record so far and the latest action."""
    engine = old.take("_env").engine
    record = old.take("_record")
    last_action = old.take("_last")
    env_id = record.env_id.removeprefix("grid_envs:")
    followed = recording_class(env_id)(engine)
    followed.board = record.board
    followed.rng_state = record.stream
    followed.accepted = record.actions
    followed.refused = last_action if engine.episodes.illegal[0] else None
    return {"env_id": env_id, "recording": followed}
