"""Connect Four and Othello, against OpenSpiel, published counts and plain references."""

import itertools

import gymnasium as gym
import numpy as np
import pyspiel
import pytest

import grid_envs
from grid_envs import agents
from grid_envs.core.envs.factory import make_options
from grid_envs.planning import Simulator
from tests.driving import episode, legal_actions, started

C4, OTHELLO = "ConnectFour-v0", "Othello-v0"
STEPS = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def spiel_boards(states, shape):
    if states[0].get_game().get_type().short_name == "othello":  # Planes: empty, own, other.
        planes = np.reshape([state.observation_tensor(0) for state in states], (-1, 3, *shape))
        return planes.argmax(1)
    text = "".join(str(state) for state in states).translate(str.maketrans(".xo", "\0\1\2", "\n"))
    return np.frombuffer(text.encode(), np.int8).reshape(-1, *shape)


@pytest.mark.parametrize(
    ("env_id", "options", "name", "games"),
    [
        (C4, {}, "connect_four", 1000),
        (C4, {"rows": 2, "cols": 9, "k": 3}, "connect_four(rows=2,columns=9,x_in_row=3)", 200),
        (OTHELLO, {}, "othello", 300),
        slow(C4, {}, "connect_four", 4000),
        slow(C4, {"rows": 4, "cols": 4}, "connect_four(rows=4,columns=4)", 500),
        slow(
            C4, {"rows": 9, "cols": 12, "k": 6}, "connect_four(rows=9,columns=12,x_in_row=6)", 100
        ),
        slow(OTHELLO, {}, "othello", 2000),
    ],
)
def test_every_mask_board_and_result_is_open_spiels(env_id, options, name, games):
    envs, rng = gym.make_vec(env_id, games, opponent=None, **options), np.random.default_rng(0)
    game = pyspiel.load_game(name)
    live = {i: game.new_initial_state() for i in range(games)}
    _, info = envs.reset(seed=0)
    while live:
        masks = np.zeros_like(info["action_mask"])
        for i, state in live.items():
            masks[i, state.legal_actions()] = 1
        assert (masks == info["action_mask"])[list(live)].all()
        actions = legal_actions(info["action_mask"], rng)
        planes, rewards, terminated, _, info = envs.step(actions)
        boards, seats = envs.unwrapped.engine.boards(), info["seat"][:, None, None]
        assert (
            planes == np.stack([boards == 1 + seats, boards == 2 - seats, boards == 0], 1)
        ).all()
        for i, state in live.items():
            state.apply_action(actions[i])
        assert (boards[list(live)] == spiel_boards([*live.values()], boards.shape[1:])).all()
        for i, state in list(live.items()):
            returns = state.returns()
            assert terminated[i] == state.is_terminal()
            if terminated[i]:
                assert rewards[i] == returns[(len(live.pop(i).history()) - 1) % 2]
                assert info["winner"][i] == (returns.index(1) if any(returns) else -1)
            else:
                assert (rewards[i], info["seat"][i]) == (0, state.current_player())


def test_othello_has_the_published_number_of_lines_of_play():
    """Its perft numbers, which are A124004 in the OEIS."""
    sim = Simulator(OTHELLO)
    states = sim.from_env(started(OTHELLO, opponent=None))
    for lines in (4, 12, 56, 244, 1396, 8200, 55092, 390216):
        parents, actions = np.nonzero(sim.masks(states))
        assert len(actions) == lines
        states = sim.step(states[parents], actions)[0]
    assert sim.masks(states).sum() == 3005288


def turned_over(board, seat, row, col):
    cells, found = dict(np.ndenumerate(board)), []
    for down, across in STEPS if cells[row, col] == 0 else ():
        ray = [(row + down * far, col + across * far) for far in range(1, len(board) + 1)]
        run = list(itertools.takewhile(lambda cell: cells.get(cell) == 2 - seat, ray))
        found += run if cells.get(ray[len(run)]) == seat + 1 else []
    return found


def othello_moves(board, seat):
    return [n for n, cell in enumerate(np.ndindex(board.shape)) if turned_over(board, seat, *cell)]


@pytest.mark.parametrize(("size", "games"), [(4, 40), slow(6, 5)])
def test_small_othello_follows_a_plain_reference(size, games):
    for seed in range(games):
        env, seat = started(OTHELLO, size=size, opponent=None, observation="board"), 0
        board = env.board.copy()
        for action, (seen, reward, terminated, _, info) in episode(env, seed):
            cell = divmod(action, size)
            for each in [cell, *turned_over(board, seat, *cell)] if action < size**2 else []:
                board[each] = seat + 1
            assert (env.board == board).all()
            assert terminated == (not othello_moves(board, 0) + othello_moves(board, 1))
            assert reward == terminated * np.sign(
                (board == seat + 1).sum() - (board == 2 - seat).sum()
            )
            seat = 1 - seat
            assert (seen == np.choose(board, [0, 1 + seat, 2 - seat])).all()
            legal = np.flatnonzero(info["action_mask"]).tolist()
            assert terminated or legal == (othello_moves(board, seat) or [size**2])


@pytest.mark.parametrize("env_id", [C4, OTHELLO])
def test_check_finds_nothing_wrong(env_id):
    grid_envs.check(env_id, 1, opponent="greedy")
    assert len(started(env_id).symmetries) == {C4: 2, OTHELLO: 8}[env_id]


def test_the_shaping_terms_mean_what_they_say():
    game = make_options(C4).game
    board = started(C4, start={"moves": [1, 1, 2, 2, 3]}, opponent=None).board
    assert (game.threats(board, 0), game.center(board, 0)) == (2 / 7, 3 / 42)
    assert (game.threats(board, 1), game.center(board, 1)) == (-2 / 7, -3 / 42)
    game = make_options(OTHELLO, size=4).game
    shown = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, 2, 1, 0], [0, 0, 0, 0]])
    board, lead = game.load(shown), len(othello_moves(shown, 1)) - len(othello_moves(shown, 0))
    assert (game.discs(board, 1), game.corners(board, 1)) == (-4 / 16, -2 / 4)
    assert game.mobility(board, 1) == lead / 16


@pytest.mark.parametrize("env_id", [C4, OTHELLO])
def test_a_board_starts_the_position_that_it_shows(env_id):
    env = started(env_id, opponent=None, observation="board")
    for _, (seen, _, _, _, info) in itertools.islice(episode(env), 6):
        other = gym.make(env_id, opponent=None, observation="board")
        again, told = other.reset(options={"board": env.board})
        assert (again == seen).all() and (told["action_mask"] == info["action_mask"]).all()
        assert (seen == np.choose(env.board, [0, 1 + told["seat"], 2 - told["seat"]])).all()


@pytest.mark.parametrize(
    ("env_id", "board", "words"),
    [
        (C4, [[0, 0, 0], [0, 0, 0], [3, 0, 0]], "must be 0"),
        (C4, [[0, 0, 0], [1, 0, 0], [0, 0, 0]], "above an empty cell"),
        (C4, [[0, 0, 0], [0, 0, 0], [2, 0, 0]], "as many 1s as 2s"),
        (C4, [[0, 0, 0], [2, 2, 0], [1, 1, 1]], "already decided"),
        (C4, [[1, 2, 1], [2, 1, 2], [2, 1, 2]], "as many 1s as 2s"),
        (C4, [[2, 1, 2], [1, 2, 1], [1, 2, 1]], "already decided"),
        (OTHELLO, np.pad([[1, 2], [2, 257]], 1), "must be 0"),
        (OTHELLO, np.pad([[1, 2], [2, 0]], 1), "middle cells"),
        (OTHELLO, np.pad([[1, 1], [1, 1]], 1), "already decided"),
    ],
)
def test_an_impossible_board_is_refused(env_id, board, words):
    options = {"rows": 3, "cols": 3, "k": 3} if env_id == C4 else {"size": 4}
    with pytest.raises(ValueError, match=words):
        started(env_id, start={"board": board}, **options)


@pytest.mark.parametrize(
    ("env_id", "name", "value"),
    [
        (C4, "rows", 1),
        (C4, "cols", "7"),
        (C4, "k", 8),
        (OTHELLO, "size", 5),
        (OTHELLO, "size", 8.0),
    ],
)
def test_a_bad_option_is_refused(env_id, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        gym.make(env_id, **{name: value})


def test_moves_have_their_usual_names():
    env, othello = started(C4), started(OTHELLO, opponent=None)
    assert [env.action_name(action) for action in range(7)] == list("1234567")
    first_moves = np.flatnonzero(othello.action_masks())
    assert [othello.action_name(action) for action in first_moves] == ["d3", "c4", "f5", "e6"]
    assert [othello.parse_action(text) for text in ("D3", "pass")] == [19, 64]


def greedy_moves(env_id, moves):
    env = started(env_id, start={"moves": moves}, opponent=None)
    greedy = agents.make("greedy", env, 0)
    return np.bincount([greedy.act(env) for _ in range(700)])


def test_connect_fours_greedy_wins_or_blocks_or_plays_anywhere():
    assert greedy_moves(C4, [0, 6, 0, 6, 0, 6]).tolist() == [700]
    assert greedy_moves(C4, [0, 6, 0, 6, 1, 6])[6] == 700
    assert greedy_moves(C4, [3]) == pytest.approx([100] * 7, abs=30)


def test_othellos_greedy_samples_among_the_moves_that_turn_most():
    env = started(OTHELLO, opponent=None)
    for _, (_, _, _, _, info) in itertools.islice(episode(env), 12):
        gains = np.array([len(turned_over(env.board, info["seat"], *c)) for c in np.ndindex(8, 8)])
        counts, best = greedy_moves(OTHELLO, env.moves), np.flatnonzero(gains == gains.max())
        assert counts[best] == pytest.approx([700 / len(best)] * len(best), abs=45)
        assert counts[best].sum() == 700
