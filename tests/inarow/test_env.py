import itertools
import re

import gymnasium as gym
import pytest

from grid_envs import IllegalMoveError, OpponentError
from tests.driving import IDS_IN_A_ROW, assert_same, episode, quick_or_slow, started
from tests.inarow import reference


def first_legal(observations, masks):
    return masks.argmax(1)


@pytest.mark.parametrize(
    ("players",), quick_or_slow([(2,), (3,), (10,)], [(players,) for players in range(2, 11)])
)
def test_the_learners_rewards_sum_to_its_outcome(players):
    env, seats = started("MultiTicTacToe-v0", players=players), set()
    for seed in range(80):
        seat = env.reset(seed=seed)[1]["seat"]
        steps = [result for _, result in episode(env, seed)]
        winner = steps[-1][4]["winner"]
        expected = 0 if winner < 0 else 1 if winner == seat else -1 / (players - 1)
        assert sum(step[1] for step in steps) == expected
        assert {step[4]["seat"] for step in steps} == {seat}
        seats.add(seat)
    assert len(seats) == players


def test_board_observation_is_relative_to_the_viewer():
    env = started("MultiTicTacToe-v0", observation="board", opponent=None)
    assert env.reset(options={"moves": [0, 1, 2, 3]})[0][0].tolist() == [3, 1, 2, 3]
    assert env.board[0].tolist() == [1, 2, 3, 1]


def test_a_forfeit_gives_the_other_player_the_win():
    _, reward, terminated, _, info = started("TicTacToe-v0", start={"moves": [4]}).step(4)
    assert (reward, terminated, info["winner"]) == (-1, True, 0)


@pytest.mark.parametrize(
    ("env_id", "opponent"),
    quick_or_slow(
        [("TicTacToe-v0", None), ("MultiTicTacToe-v0", "greedy"), ("Renju-v0", "greedy")],
        itertools.product(IDS_IN_A_ROW, [None, "greedy"]),
    ),
)
def test_undo_goes_back_step_by_step_to_the_start(env_id, opponent):
    env = gym.make(env_id, opponent=opponent, observation="threats", seat=1).unwrapped
    history = [env.reset(seed=0)] + [(r[0], r[4]) for _, r in episode(env)]
    for earlier in history[-2::-1]:
        assert_same(env.undo(), earlier)
    with pytest.raises(IllegalMoveError, match="start of the game"):
        env.undo()


def test_undo_takes_back_a_forfeit():
    env = gym.make("TicTacToe-v0", seat=1).unwrapped
    start = env.reset(seed=0)
    env.step(env.moves[0])
    assert_same(env.undo(), start)


def test_openings_are_central_varied_and_never_end_the_game():
    envs = gym.make_vec("Gomoku-v0", 300, opening=4, seat=0)
    envs.reset(seed=0)
    assert ((envs.board != 0).sum((1, 2)) == 4).all()
    assert ((envs.board[:, 5:10, 5:10] != 0).sum((1, 2)) == 4).all()
    assert len({board.tobytes() for board in envs.board}) > 290
    envs = gym.make_vec("Gomoku-v0", 300, size=4, k=3, opening=8, seat=1, opponent="greedy")
    envs.reset(seed=0)
    lines = list(reference.lines(4, 4))
    assert {reference.winner(b.tolist(), 3, "freestyle", lines) for b in envs.board} == {-1}


def test_a_callable_moves_once_per_turn_for_the_batch_from_its_own_view():
    calls = []

    def opponent(name):
        def reply(observations, masks):
            calls.append((name, observations.sum((2, 3)).tolist()))
            return masks.argmax(1)

        return reply

    envs = gym.make_vec("MultiTicTacToe-v0", 4, seat=0, opponent=[opponent("b"), opponent("c")])
    envs.reset(seed=0)
    envs.step([5] * 4)
    assert calls == [("b", [[0, 0, 1, 15]] * 4), ("c", [[0, 1, 1, 14]] * 4)]


@pytest.mark.parametrize("answer", [[4, 4], [0], [0, 99], None, [0.5, 1.5], "ab"])
def test_an_opponents_bad_answer_raises_and_changes_nothing(answer):
    envs = gym.make_vec(
        "TicTacToe-v0", 2, seat=0, opponent=lambda *_: answer, observation="threats"
    )
    envs.reset(seed=0)
    state = envs.get_state()
    with pytest.raises(OpponentError, match="the opponent"):
        envs.step([4, 4])
    assert envs.get_state() == state
    envs.set_opponent(first_legal)
    planes = envs.step([4, 4])[0]
    assert planes[0].tolist() == reference.threats(envs.board[0].tolist(), 3, 2, 0)


def test_set_opponent_takes_over_in_mid_game():
    env = started("TicTacToe-v0", start={"moves": [0, 4]}, opponent=None)
    env.set_opponent("greedy")
    env.step(1)
    assert env.moves == [0, 4, 1, 2]


def test_random_opponent_is_uniform():
    envs = gym.make_vec("TicTacToe-v0", 9000, seat=1)
    envs.reset(seed=0)
    assert abs((envs.board != 0).sum(0) - 1000).max() < 120


def test_undo_leaves_it_the_same_game():
    env = started("TicTacToe-v0", opponent=None)
    number = env.engine.episodes.numbers[0]
    env.step(4)
    env.undo()
    assert env.engine.episodes.numbers[0] == number


def test_every_action_has_a_name_that_reads_back():
    env = started("Gomoku-v0", size=(12, 26))
    assert [env.action_name(cell) for cell in (0, 25, 189, 311)] == ["A1", "Z1", "H8", "Z12"]
    assert [env.parse_action(env.action_name(cell)) for cell in range(312)] == list(range(312))
    for text in ("h8", " H8\n", "8h", "h 8", "8 8", "(8, 8)"):
        assert env.parse_action(text) == 189


@pytest.mark.parametrize(
    ("text", "words"),
    [("d1", "off the board"), ("a0", "off the board"), ("a4", "A1"), ("4", "read"), ("", "read")],
)
def test_text_that_names_no_cell_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        started("TicTacToe-v0").parse_action(text)


def test_help_shows_every_option_and_info_key():
    env = gym.make("Gomoku-v0").unwrapped
    for name in [*env.engine.options.as_dict(), *env.reset()[1], *env.engine.start_depths]:
        assert re.search(rf"(:param |`|\"){name}\b", type(env).__doc__), name
