"""`play` and `watch` leave their game in the record's file, however they end."""

import io
import sys

import pytest

from grid_envs import records, ui
from grid_envs.game2048.recording import Recording2048


def test_play_has_saved_every_move_before_it_waits_for_the_next(monkeypatch):
    saved = []

    def opponent(_, masks):
        saved.append(records.load("g.txt").actions)
        return masks.argmax(1)

    monkeypatch.setattr(sys, "stdin", io.StringIO("b2\nc3\n"))
    ui.play("TicTacToe-v0", ["human", opponent], record="g.txt")
    assert saved == [[4], [4, 0, 8]] and records.load("g.txt").actions == [4, 0, 8, 1]


def test_watch_saves_as_it_goes_and_a_stop_within_a_move_leaves_a_true_record(monkeypatch):
    note = Recording2048.note
    stopped_after = []

    def note_or_stop(recording, action):
        if len(recording.accepted) > 3 and recording.score():
            assert records.load("g.json").actions
            stopped_after.extend(recording.accepted)
            recording.engine.batch.scores[0] += 4  # As if the move had merged two tiles.
            raise KeyboardInterrupt
        note(recording, action)

    monkeypatch.setattr(Recording2048, "note", note_or_stop)
    with pytest.raises(KeyboardInterrupt):
        ui.watch("Grid2048-v0", "random", 0, record="g.json")
    assert records.load("g.json").actions == stopped_after
