import json
import os
import pickle
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import records
from grid_envs.core.envs.factory import make_env
from grid_envs.records.record import GameRecorder
from tests.driving import IDS_2048, every_id, legal_actions

PSQ = "Piskvorky 20x15, 11:11, 0\n10,8,9\n20,1,250\n1,15,31\nALPHA.zip\nBETA.zip\n-1\n1,Renju\n"
SGF = "(;GM[4]FF[4]SZ[20:15]RU[Renju]PB[ALPHA.zip]PW[BETA.zip]\n"
SGF += ";B[jh]C[a \\] b];W[ta](;B[ao])(;B[bb]))\n"
JSON = (Path(__file__).parents[1] / "stored/record-1-gomoku.json").read_text()


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def load(data):
    Path("game").write_bytes(data.encode() if isinstance(data, str) else data)
    return records.load("game")


@every_id
def test_unseeded_episodes_replay_exactly(env_id):
    rng = np.random.default_rng(0)

    def unseeded_opponent(_, masks):
        return (masks * (1 + np.random.default_rng().random(masks.shape))).argmax(1)

    options = (
        {"undo": True} if env_id in IDS_2048 else {"opponent": unseeded_opponent, "opening": 2}
    )
    env = records.RecordEpisodes(gym.make(env_id, illegal="ignore", **options), "games")
    for _ in range(2):
        env.reset()
        boards, over = [env.unwrapped.board], False
        while not over:
            over = any(env.step(rng.integers(env.action_space.n))[2:4])
            boards.append(env.unwrapped.board)
        replayed = iter(scene.board.tobytes() for scene in records.load(env.last_path).scenes())
        assert all(board in replayed for board in dict.fromkeys(b.tobytes() for b in boards))
        assert next(replayed, None) is None
    assert names_in("games") == ["episode-000000.json", "episode-000001.json"]


def test_forfeits_and_cut_off_episodes_are_kept_beside_older_records():
    for moves in ([4, 4], [0]):
        env = records.RecordEpisodes(gym.make("TicTacToe-v0", opponent=None), "games")
        env.reset()
        for move in moves:
            env.step(move)
        env.close()
    first, second = (records.load(path) for path in sorted(Path("games").iterdir()))
    assert "O forfeits" in first.scenes()[-1].text(False) and second.actions == [0]


@pytest.mark.parametrize("text", [PSQ, SGF, JSON])
def test_every_form_reads_the_same_however_it_was_saved(text):
    saved = [
        text,
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        "\ufeff\n" + text.replace("\n", " \n\n"),
        text.encode("utf-16"),
        text.rstrip(),
        text.replace("ALPHA", "Žluťoučký").encode("cp1250"),
    ]
    cased = [text.replace("renju", "RENJU")] if text is JSON else [text.lower(), text.upper()]
    for data in saved + cased:
        record = load(data)
        assert (record.env_id, record.actions) == ("Renju-v0", [149, 19, 280])
        assert list(record.options["size"]) == [15, 20] and record.players[1].lower() == "beta.zip"


def play_on(env, steps):
    for _ in range(steps):
        env.step(env.unwrapped.action_masks().argmax())


def last_record(env):
    env.close()
    record = records.load(env.last_path)
    assert np.array_equal(record.scenes()[-1].board, env.unwrapped.board)
    return record


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "Gomoku-v0"])
@pytest.mark.parametrize("before", [0, 2])
def test_moves_that_set_state_took_back_are_left_out(env_id, before):
    straight, wandering = (records.RecordEpisodes(gym.make(env_id), "games") for _ in range(2))
    for env in (straight, wandering):
        env.reset(seed=0)
        play_on(env, before)
    state = wandering.unwrapped.get_state()
    for tried_on in (wandering, wandering.unwrapped):
        play_on(tried_on, 2)
        wandering.unwrapped.set_state(state)
    for env in (straight, wandering):
        play_on(env, 1)
    assert last_record(wandering) == last_record(straight)


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "Gomoku-v0", "Othello-v0"])
def test_a_pickled_wrapper_goes_on_recording_its_episode(env_id):
    env = records.RecordEpisodes(gym.make(env_id), "games")
    env.reset(seed=0)
    play_on(env, 2)
    restored = pickle.loads(pickle.dumps(env))
    play_on(env, 1)
    play_on(restored, 1)
    record = last_record(restored)
    assert record == last_record(env) and len(record.actions) >= 3


@pytest.mark.parametrize(("undo", "steps"), [(False, 0), (False, 3), (True, 0), (True, 3)])
def test_a_record_begins_at_a_state_from_elsewhere(undo, steps):
    other = gym.make("Grid2048-v0", undo=True)
    env = records.RecordEpisodes(gym.make("Grid2048-v0", undo=True), "games")
    for seed, each in enumerate((other, env)):
        each.reset(seed=seed)
        play_on(each, 20)
    env.unwrapped.set_state(other.get_state())
    if undo:
        env.step(env.unwrapped.parse_action("undo"))
    play_on(env, steps)
    assert len(last_record(env).actions) == steps


@pytest.mark.parametrize("suffix", [".json", ".psq", ".sgf"])
def test_forms_convert_without_loss(suffix):
    record = load(PSQ)
    records.save(record, f"out{suffix}")
    again = records.load(f"out{suffix}")
    assert (again.env_id, again.actions, again.players) == (
        record.env_id,
        record.actions,
        record.players,
    )


def test_json_numbers_may_be_written_as_floats():
    record = load(changed(format=1.0, actions=[149.0, 19.0], winner=1.0))
    assert (record.actions, record.winner) == ([149, 19], 1)


def test_a_recorder_follows_one_game_of_a_batch_move_by_move():
    envs = gym.make_vec("MultiTicTacToe-v0", 3, seat=1)
    _, info = envs.reset(seed=0)
    recorder, rng = GameRecorder("MultiTicTacToe-v0", envs.engine, 2), np.random.default_rng(0)
    with mock.patch("grid_envs.records.record.make_env", wraps=make_env) as making:
        seen = recorder.new_scenes()
        while not envs.engine.over()[2]:
            actions = legal_actions(info["action_mask"], rng)
            info = envs.step(actions)[-1]
            recorder.note(actions[2])
            seen += recorder.new_scenes()
    assert making.call_count == 1  # The opponents' moves are replayed once, and not at each step.
    record = recorder.record()
    assert [np.count_nonzero(scene.board) for scene in seen] == [*range(len(record.actions) + 1)]
    assert np.array_equal(record.scenes()[-1].board, envs.engine.boards()[2])
    assert record.winner == info["winner"][2]


def test_a_forfeit_among_three_players_is_no_draw():
    env = records.RecordEpisodes(gym.make("MultiTicTacToe-v0", opponent=None), "games")
    env.reset()
    env.step(0)
    env.step(0)
    record = records.load(env.last_path)
    assert (record.forfeit, record.winner) == (True, None)


def test_a_position_can_be_started_from():
    record = load("(;GM[4]AB[hh][ii]AW[hi];W[aa])")
    env = gym.make(record.env_id, **record.options).unwrapped
    env.reset(options=record.start(3))
    assert env.moves == [112, 127, 128]


def test_a_record_keeps_the_seat_that_was_to_move_on_its_board():
    env = records.RecordEpisodes(gym.make("Othello-v0", size=4, opponent=None), "games")
    env.reset()
    board = env.unwrapped.board.tolist()
    for turn, written in ((0, None), (1, 1)):
        env.reset(options={"board": board, "turn": turn})
        play_on(env, 2)
        record = last_record(env)
        assert record.turn == written
        assert json.loads(env.last_path.read_text())["format"] == 1 + turn
        for after in range(3):
            assert env.unwrapped.reset(options=record.start(after))[1]["seat"] == (turn + after) % 2
    with pytest.raises(ValueError, match="turn must be"):
        load(env.last_path.read_text().replace('"turn": 1', '"turn": 2'))


def test_a_tournament_game_may_end_in_a_foul():
    game = "(;GM[4]RU[RIF]%s;B[fh];W[aa];B[gh];W[ca];B[hf];W[ea];B[hg];W[ga];B[hh])"
    assert load(game % "RE[W+]").scenes()[-1].winner == 1
    with pytest.raises(ValueError, match=r"move 9 .*double three"):
        load(game % "")


def changed(**changes):
    return json.dumps(json.loads(JSON) | changes)


BAD = {
    "no episode record": "hello",
    "no format version": "{}",
    "cut short: ": JSON[:60],
    "upgrade grid_envs": changed(format=3),
    "unknown environment": changed(env_id="os:system"),
    "can't set the option 'opponent'": changed(options={"opponent": "gomocup:touch x"}),
    "move 2 .A1. is illegal: A1 is occupied": changed(actions=[0, 0]),
    "move 1 must be an integer": changed(actions=[9999]),
    "after the end": changed(env_id="TicTacToe-v0", options={}, actions=[0, 3, 1, 4, 2, 5]),
    "nested too deeply": '{"a":' + "[" * 100_000,
    "too large or nested": "(;" * 1_000_000,
    "over the limit of 16 MB": " " * (17 << 20),
    "move 2 is damaged or cut short": PSQ[:36],
    "cut short at move": PSQ[:39],
    "first line": PSQ[:12],
    "move 2 is illegal: it is off": PSQ.replace("20,1,", "21,1,"),
    "move 2 is damaged": PSQ.replace("20,1,250", "20;1;250"),
    "must be a whole number such as 1, not '1'": changed(format="1"),
    "winner must be an integer from -1 to 1": changed(winner=2),
    "lead to winner 0, not the stated 1": changed(
        env_id="TicTacToe-v0", options={}, actions=[0, 3, 1, 4, 2], winner=1
    ),
    "move 3 is 'j', .* as Gomoku-v0": "h8 i9 j 10",
    "move 2 is 'i21', and the moves of this game go from 'A1' to 'T20'": "h8 i21",
    "move 3 .H8. is illegal: H8 is occupied": "h8i9h8",
    "SGF is damaged": SGF[:60],
    "another game": SGF.replace("GM[4]", "GM[1]"),
    "encoding 'klingon' is unknown": "(;CA[Klingon];B[hh])",
    "W holds '', which is a pass": "(;GM[4];B[hh];W[])",
    "more stones than a board": "(;GM[4]AB" + "[aa:zz]" * 50_000 + ")",
    r"GM\[\?c\]": "(;GM[\x1bc])",
    "not B's turn": SGF.replace("W[ta]", "B[ta]"),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_files_are_explained(words):
    with pytest.raises(ValueError, match=words):
        load(BAD[words])


@given(st.sampled_from([PSQ, SGF, JSON, "1. h8 2. i9 3. j10"]), st.data())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damage_gives_a_game_or_a_value_error(text, data):
    pieces = st.binary(max_size=3) | st.sampled_from(
        [b"null", b"-1", b"[]", b"9" * 5000, b"\n", b";"]
    )
    damaged = bytearray(text.encode())
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(damaged)))
        damaged[start : start + data.draw(st.integers(0, 6))] = data.draw(pieces)
    try:
        record = load(bytes(damaged))
    except ValueError as error:
        assert str(error).startswith("game: ")
    else:
        assert len(record.scenes()) == len(record.actions) + 1


def test_an_interrupted_write_leaves_the_old_file(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    record = load(PSQ)
    Path("out.sgf").write_text("old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        records.save(record, "out.sgf")
    assert Path("out.sgf").read_text() == "old" and names_in(".") == ["game", "out.sgf"]
