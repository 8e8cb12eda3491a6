import copy
import functools
import pickle
import tracemalloc
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from grid_envs import IllegalMoveError, multiagent
from grid_envs.core.envs.factory import make_options
from grid_envs.planning import Simulator
from tests.driving import assert_same, legal_actions, started
from tests.game2048 import reference as reference_2048
from tests.inarow import reference as reference_inarow


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def gap(before, actions, after, info):
    return np.abs(after - before).sum((1, 2)) + actions + info["action_mask"].sum(1)


def info_2048(before, actions, after, info):
    return info["score"] + info["max_tile"] + 0.5 * info["won"] + info["illegal"]


def info_inarow(before, actions, after, info):
    return 3 * info["winner"] + info["seat"] + (after == 1).sum((1, 2))


def top_row(boards):
    return boards[:, 0].sum(1) / 7


REWARDS_2048 = {
    "reward": {
        **{"score": 0.1, "log_score": 2, "survival": 3, "win": 5, "merges": 7},
        **{"new_max_tile": 11, "loss": -13, gap: 0.01, info_2048: 0.02},
    },
    "shaping": {"empty": 1, "monotonic": 2, "corner": 3, "smooth": 4, top_row: 0.5},
    "gamma": 0.9,
}
REWARDS_IN_A_ROW = {
    "reward": {"outcome": 2, "win": 3, "loss": -5, "draw": 7, "survival": 0.1, info_inarow: 0.01},
    "shaping": {"threats": 1, "center": 2, top_row: 0.5},
    "gamma": 0.9,
}
GAMES_2048 = [
    ("Grid2048-v0", {}),
    ("Grid2048Cascade-v0", {}),
    *(slow(env_id, {}) for env_id in ("Grid2048Hard-v0", "Grid2048Extreme-v0", "Grid2048Twos-v0")),
    slow("Grid2048-v0", {"observation": "afterstates", "merge": "far_first", "target": 16}),
    ("Grid2048Hard-v0", {"observation": "features", "blocker_mode": "fixed"}),
    ("Grid2048-v0", {"size": (2, 3), "observation": "exponents", "mask_in_observation": True}),
]
GAMES_IN_A_ROW = [
    *((env_id, {}) for env_id in ("TicTacToe-v0", "MultiTicTacToe-v0", "Gomoku-v0", "Renju-v0")),
    ("Gomoku-v0", {"size": (6, 8), "k": 4, "rule": "exact", "observation": "threats"}),
    slow("Renju-v0", {"size": 7, "opening": 6, "observation": "board"}),
    slow("MultiTicTacToe-v0", {"players": 10, "size": 6, "mask_in_observation": True}),
]


def assert_shows(sim, states, envs, seen):
    assert_same(sim.observe(states), seen)
    assert_same(sim.masks(states), envs.action_masks())
    assert_same(sim.boards(states), envs.board)


def random_games(sim, count, moves, seed=0):
    """Unfinished states, after up to `moves` random moves."""
    rng, states = np.random.default_rng(seed), sim.initial(count, seed)
    for _ in range(moves):
        after = sim.sample(sim.step(states, legal_actions(sim.masks(states), rng))[0], rng)
        going = ~sim.terminated(after)
        states[going] = after[going]
    return states


@pytest.mark.parametrize(("env_id", "options"), GAMES_IN_A_ROW)
def test_in_a_row_games_follow_the_env_and_the_reference(env_id, options):
    sim, rng = Simulator(env_id, **options), np.random.default_rng(0)
    game = make_options(env_id, **options).game
    lines = list(reference_inarow.lines(*game.size))
    envs = gym.make_vec(env_id, 8, opponent=None, **options).unwrapped
    seen, _ = envs.reset(seed=3)
    states, over, endings = sim.initial(8, seed=3), np.zeros(8, bool), 0
    assert_shows(sim, states, envs, seen)
    for _ in range(max(game.cells, 40)):
        actions = legal_actions(envs.action_masks(), rng)
        seen, env_rewards, terminated, _, info = envs.step(actions)
        movers = sim.seats(states[~over])
        states[~over], rewards = sim.step(states[~over], actions[~over])
        states[over] = sim.from_env(envs)[over]
        assert_shows(sim, states, envs, seen)
        assert_shows(sim, sim.from_boards(envs.board), envs, seen)
        assert_same(sim.seats(states), info["seat"])
        assert_same(sim.terminated(states), terminated)
        assert_same(sim.terminated(sim.from_boards(envs.board)), terminated)
        assert_same(rewards[np.arange(len(movers)), movers], env_rewards[~over])
        for board, row in zip(envs.board[terminated], rewards[terminated[~over]], strict=True):
            winner = reference_inarow.winner(board.tolist(), game.k, game.rule, lines)
            assert np.flatnonzero(row == 1).tolist() == ([winner] if winner >= 0 else [])
            assert row.sum() == pytest.approx(0)
            endings += 1
        over = terminated
    assert endings >= 4


@pytest.mark.parametrize(("env_id", "options"), GAMES_2048)
def test_2048_games_follow_the_env_and_the_reference(env_id, options):
    sim, rng = Simulator(env_id, **options), np.random.default_rng(0)
    game = make_options(env_id, **options).game
    envs = gym.make_vec(env_id, 4, **options).unwrapped
    seen, _ = envs.reset(seed=3)
    assert_shows(sim, sim.initial(4, seed=3), envs, seen)
    over = np.zeros(4, bool)
    for _ in range(110):
        states, actions = sim.from_env(envs)[~over], legal_actions(envs.action_masks(), rng)
        after, rewards = sim.step(states, actions[~over])
        seen, env_rewards, terminated, _, _ = envs.step(actions)
        assert_same(rewards[:, 0], env_rewards[~over])
        outcomes, parents, odds = sim.outcomes(after)
        assert np.bincount(parents, odds) == pytest.approx(1) and (odds > 0).all()
        for j, i in enumerate(np.flatnonzero(~over)):
            before = sim.boards(states)[j].tolist()
            expected = reference_2048.move(before, actions[i], game.merge, game.blocker_mode)
            assert (sim.boards(after)[j].tolist(), rewards[j, 0]) == expected
            assert envs.board[i].tolist() in sim.boards(outcomes[parents == j]).tolist()
        assert_shows(sim, sim.from_boards(envs.board), envs, seen)
        assert_same(sim.terminated(sim.from_env(envs)), terminated)
        over = terminated


def test_sampling_and_the_env_follow_the_stated_odds():
    options, board, count = (
        {"size": (2, 3), "four_probability": 0.3},
        [[2, 2, 0], [8, 0, 4]],
        20_000,
    )
    sim = Simulator("Grid2048-v0", **options)
    after, _ = sim.step(sim.from_boards(board), [3])
    outcomes, _, odds = sim.outcomes(after)
    assert odds == pytest.approx([0.7 / 3, 0.1] * 3)
    envs = gym.make_vec("Grid2048-v0", count, **options)
    envs.reset(seed=0, options={"board": board})
    envs.step(np.full(count, 3))
    sampled = sim.sample(after[np.zeros(count, int)], np.random.default_rng(0))
    for states in (sampled, sim.from_env(envs)):
        counts = Counter(sim.keys(states).tolist())
        shares = [counts[key] / count for key in sim.keys(outcomes).tolist()]
        assert shares == pytest.approx(odds, abs=0.01) and len(counts) == 6


@pytest.mark.parametrize("options", [{"size": (2, 3)}, {"size": (2, 3), "target": 16}])
def test_a_2048_reward_is_the_mean_of_what_the_env_gives_for_each_spawn(options):
    options |= REWARDS_2048
    sim, rng = Simulator("Grid2048-v0", **options), np.random.default_rng(0)
    envs = gym.make_vec("Grid2048-v0", 600, **options).unwrapped
    states = sim.concatenate([random_games(sim, 6, moves, moves) for moves in (0, 8, 40)])
    for board in sim.boards(states):
        state = sim.from_boards(board)
        action = legal_actions(sim.masks(state), rng)
        after, reward = sim.step(state, action)
        envs.reset(seed=0, options={"board": board})
        env_rewards = envs.step(np.repeat(action, 600))[1]
        by_key = dict(zip(sim.keys(sim.from_env(envs)).tolist(), env_rewards, strict=True))
        outcomes, _, odds = sim.outcomes(after)
        assert reward.item() == pytest.approx(odds @ [by_key[k] for k in sim.keys(outcomes)])


@pytest.mark.parametrize("term", ["score", "win", "merges", "new_max_tile", "loss"])
def test_each_2048_term_alone_gives_what_it_gives_beside_one_that_needs_the_spawn(term):
    alone = Simulator("Grid2048-v0", size=2, target=8, reward=term)
    beside = Simulator("Grid2048-v0", size=2, target=8, reward={term: 1, gap: 0})
    states = alone.concatenate([random_games(alone, 40, moves) for moves in (0, 2, 9)])
    actions = legal_actions(alone.masks(states), np.random.default_rng(0))
    rewards = alone.step(states, actions)[1]
    assert rewards.any() and rewards == pytest.approx(beside.step(states, actions)[1])


@pytest.mark.parametrize("players", [slow(2), 3])
def test_every_seat_is_rewarded_as_in_pettingzoo(players):
    options = {"players": players, **REWARDS_IN_A_ROW}
    sim, rng = Simulator("MultiTicTacToe-v0", **options), np.random.default_rng(0)
    env = multiagent.env("MultiTicTacToe-v0", **options)
    for _ in range(15):
        env.reset()
        state = sim.initial(1)
        while not sim.terminated(state):
            action = legal_actions(sim.masks(state), rng)
            state, rewards = sim.step(state, action)
            env.step(action[0])
            assert rewards[0] == pytest.approx(list(env.rewards.values()))


def test_a_short_planner_finds_the_optimum_of_2x2():
    sim = Simulator("Grid2048-v0", size=2)

    @functools.cache
    def best(board):
        state = sim.from_boards(np.reshape(board, (2, 2)))
        if sim.terminated(state):
            return 0.0
        actions = np.flatnonzero(sim.masks(state))
        after, rewards = sim.step(state[[0] * len(actions)], actions)
        return max(reward + mean(each) for reward, each in zip(rewards[:, 0], after, strict=True))

    def mean(afterstate):
        outcomes, _, odds = sim.outcomes(afterstate)
        return odds @ [best(tuple(board.ravel())) for board in sim.boards(outcomes)]

    two, four = (mean(sim.from_boards([[tile, 0], [0, 0]])) for tile in (2, 4))
    assert 0.9 * two + 0.1 * four == pytest.approx(66.964, abs=5e-4)


def test_tic_tac_toe_has_its_known_games_and_positions():
    sim = Simulator("TicTacToe-v0")
    states, results = sim.initial(1), Counter()
    keys, classes = set(sim.keys(states)), set(sim.keys(states, symmetric=True))
    while len(states):
        parents, actions = np.nonzero(sim.masks(states))
        states, rewards = sim.step(states[parents], actions)
        keys.update(np.unique(sim.keys(states)))
        classes.update(np.unique(sim.keys(states, symmetric=True)))
        over = sim.terminated(states)
        results.update(rewards[over, 0].tolist())
        states = states[~over]
    assert results == {1: 131_184, -1: 77_904, 0: 46_080} and results.total() == 255_168
    assert (len(keys), len(classes)) == (5478, 765)


@pytest.mark.parametrize(("env_id", "size"), [("Grid2048Hard-v0", (2, 3)), ("Gomoku-v0", 7)])
def test_symmetric_keys_are_shared_by_turned_boards_only(env_id, size):
    sim = Simulator(env_id, size=size)
    states = random_games(sim, 50, 9)
    keys, boards = sim.keys(states, symmetric=True), sim.boards(states)
    forms = [symmetry.boards(boards) for symmetry in sim.symmetries]
    for turned in forms:
        assert_same(sim.keys(sim.from_boards(turned), symmetric=True), keys)
    assert len(set(keys)) == len({min(form[i].tobytes() for form in forms) for i in range(50)})


def test_seats_allow_any_stone_counts_and_change_the_key():
    sim, board = Simulator("TicTacToe-v0"), [[1, 1, 0], [0, 0, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match=r"\[2, 0\].*seats="):
        sim.from_boards(board)
    states = sim.from_boards([board, board], seats=[0, 1])
    assert sim.step(states, [2, 2])[1].tolist() == [[1, -1], [0, 0]]
    assert len(set(sim.keys(states))) == 2


def test_a_game_without_chance_is_its_own_outcome():
    sim = Simulator("TicTacToe-v0")
    states = random_games(sim, 3, 3)
    outcomes, parents, odds = sim.outcomes(states)
    assert_same(sim.boards(outcomes), sim.boards(states))
    assert (parents.tolist(), odds.tolist()) == ([0, 1, 2], [1, 1, 1])


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "Gomoku-v0"])
def test_states_behave_like_an_array_and_no_call_changes_them(env_id):
    sim, rng = Simulator(env_id), np.random.default_rng(0)
    states = random_games(sim, 5, 6)
    boards, stored = sim.boards(states), pickle.dumps(states)
    for index in (slice(1, None, 2), [4, 0, 0], boards.sum((1, 2)) % 4 == 0, [], [-1]):
        assert_same(sim.boards(states[index]), boards[index])
    assert_same(sim.boards(states[np.int32(-2)]), boards[3:4])
    assert_same(sim.boards(sim.concatenate(list(states))), boards)
    with pytest.raises(IndexError):
        states[5]

    sim.step(states, legal_actions(sim.masks(states), rng))
    for made in (states[:], copy.copy(states), sim.sample(states, rng), sim.outcomes(states)[0]):
        made[:] = sim.initial(1)
    for array in (sim.boards(states), sim.masks(states), sim.observe(states), sim.seats(states)):
        array[...] = 0
    assert pickle.dumps(states) == stored
    assert_same(pickle.loads(pickle.dumps(sim)).boards(pickle.loads(stored)), boards)


def test_taking_one_state_does_no_work_on_the_others():
    states = Simulator("TicTacToe-v0").initial(1)[np.zeros(100_000, int)]
    each = iter(states)
    next(each)
    tracemalloc.start()
    states[5] = next(each)
    states[7:9] = states[[3, 4]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(states)


def test_every_form_of_env_gives_its_position():
    sim, env = Simulator("TicTacToe-v0"), multiagent.env("TicTacToe-v0")
    with pytest.raises(gym.error.ResetNeeded):
        sim.from_env(env)
    env.reset(seed=0)
    env.step(4)
    single = started("TicTacToe-v0", start={"moves": [4]}, observation="threats")
    assert sim.keys(sim.from_env(env)) == sim.keys(sim.from_env(single))
    assert sim.boards(sim.from_env(env))[0, 1, 1] == 1


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "TicTacToe-v0", "Othello-v0"])
def test_an_empty_batch_is_a_batch(env_id):
    sim = Simulator(env_id, shaping=top_row)
    none, rewards = sim.step(sim.concatenate([]), np.zeros(0, int))
    assert rewards.shape == (0, sim.players)
    assert sim.observe(none).shape == (0, *sim.observation_space.shape)
    assert len(sim.outcomes(none)[0]) == len(sim.keys(none)) == len(sim.terminated(none)) == 0
    assert len(sim.from_boards(sim.boards(none))) == 0


def test_states_serve_any_simulator_with_the_same_rules():
    plain, counting = Simulator("Gomoku-v0"), Simulator("Gomoku-v0", observation="threats")
    few, many = random_games(plain, 2, 5), random_games(counting, 2, 30)
    many[0] = few[1]
    expected = [reference_inarow.threats(b, 5, 2, s) for b, s in zip(plain.boards(many), (1, 0))]  # noqa: B905
    assert counting.observe(many).tolist() == expected


def test_other_rules_are_refused():
    sim, other = Simulator("Gomoku-v0"), Simulator("Renju-v0").initial(1)
    states = sim.initial(1)
    for call in (
        lambda: sim.masks(other),
        lambda: sim.concatenate([states, other]),
        lambda: states.__setitem__(0, other),
        lambda: sim.from_env(started("Renju-v0")),
    ):
        with pytest.raises(ValueError, match="rule='renju', not 'freestyle'"):
            call()
    with pytest.raises(ValueError, match="family='2048'"):
        sim.masks(Simulator("Grid2048-v0").initial(1))


@pytest.mark.parametrize(
    ("env_id", "name", "value"),
    [
        ("Grid2048-v0", "undo", True),
        ("Grid2048-v0", "max_stall", 5),
        ("Grid2048-v0", "illegal", "end"),
        ("TicTacToe-v0", "opponent", "random"),
        ("TicTacToe-v0", "seat", 1),
        ("TicTacToe-v0", "illegal_reward", -5),
    ],
)
def test_an_option_that_a_position_cannot_carry_is_refused_by_name(env_id, name, value):
    with pytest.raises(ValueError, match=name):
        Simulator(env_id, **{name: value})


def test_illegal_moves_and_finished_games_raise():
    sim = Simulator("TicTacToe-v0", opponent=None, illegal="raise")
    states = sim.from_boards([[[1, 0, 0], [0] * 3, [0] * 3], [[1, 1, 1], [2, 2, 0], [0] * 3]])
    with pytest.raises(IllegalMoveError, match="action 0 is illegal in state 0"):
        sim.step(states, [0, 8])
    with pytest.raises(IllegalMoveError, match="state 1 is a finished game"):
        sim.step(states, [1, 8])


@pytest.mark.parametrize(
    ("env_id", "call", "words"),
    [
        ("TicTacToe-v0", lambda sim: sim.step(sim.initial(1), [9]), "from 0 to 8"),
        ("TicTacToe-v0", lambda sim: sim.step(sim.initial(2), [1]), r"shape \(2,\)"),
        ("TicTacToe-v0", lambda sim: sim.masks(np.zeros((1, 9))), "come from a Simulator"),
        ("TicTacToe-v0", lambda sim: sim.sample(sim.initial(1), 7), "default_rng"),
        ("TicTacToe-v0", lambda sim: sim.initial(0), "n must"),
        ("TicTacToe-v0", lambda sim: sim.initial(1, seed=-1), "seed"),
        ("TicTacToe-v0", lambda sim: sim.from_boards(np.zeros((1, 3, 3))), "integers"),
        ("TicTacToe-v0", lambda sim: sim.from_boards([[0, 0], [0]]), r"\(n, 3, 3\)"),
        ("TicTacToe-v0", lambda sim: sim.from_boards([[257] * 3] * 3, 0), "1 to 2"),
        ("TicTacToe-v0", lambda sim: sim.from_boards([[0] * 3] * 3, 2), "seats"),
        ("TicTacToe-v0", lambda sim: sim.from_boards([[0] * 3] * 3, [0, 1]), "seats"),
        ("TicTacToe-v0", lambda sim: sim.from_env("env"), "grid_envs environment"),
        ("TicTacToe-v0", lambda sim: sim.from_env(gym.make("TicTacToe-v0")), "reset"),
        ("TicTacToe-v0", lambda sim: sim.initial(3).__setitem__([0], sim.initial(2)), "2 states"),
        ("Grid2048-v0", lambda sim: sim.from_boards([[[2] * 4] * 4, [[3] * 4] * 4]), "board 1"),
        ("Grid2048-v0", lambda sim: sim.outcomes(sim.from_boards([[2] * 4] * 4)), "no afterstate"),
    ],
)
def test_bad_input_names_its_cause(env_id, call, words):
    with pytest.raises((TypeError, ValueError, gym.error.ResetNeeded), match=words):
        call(Simulator(env_id))
