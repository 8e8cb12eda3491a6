from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest

import grid_envs
from grid_envs import NO_MOVE, OVER, Game, IllegalMoveError
from grid_envs.planning import Simulator, search
from tests.driving import assert_same
from tests.planning.oracles import arbitrary, exact_q_values, know_nothing, late_states


@pytest.mark.parametrize(
    ("env_id", "options", "moves", "discount"),
    [
        ("TicTacToe-v0", {}, 4, 1),
        ("TicTacToe-v0", {"reward": {"win": -1, "loss": 1}}, 5, 0.9),  # Misère: nothing is forced.
        ("MultiTicTacToe-v0", {"size": 4}, 9, 1),
        ("MultiTicTacToe-v0", {"size": 4, "reward": {"win": 1, "survival": 0.1}}, 12, 0.9),
        ("Grid2048-v0", {"size": 2, "target": 8, "reward": {"score": 1, "loss": -3}}, 3, 0.9),
    ],
)
@pytest.mark.parametrize("evaluate", [arbitrary, None])
def test_a_long_search_is_exact_whatever_the_evaluator_says(
    env_id, options, moves, discount, evaluate
):
    sim = Simulator(env_id, **options)
    states = late_states(sim, 40, moves)[:12]
    q_values = exact_q_values(sim, states, discount)
    found = search(sim, states, evaluate, 20_000, seed=0, discount=discount)
    best = q_values.max(1)
    assert len(set(best.round(6))) > 1
    assert q_values[np.arange(len(states)), found.actions] == pytest.approx(best)
    assert found.values == pytest.approx(best, abs=1e-5)
    assert (q_values >= best[:, None] - 1e-6)[found.policy > 0].all()


def board_with(black, white, size=15):
    board = np.zeros((size, size), int)
    board.flat[black], board.flat[white] = 1, 2
    return board


@pytest.mark.parametrize("observation", ["planes", "threats"])
def test_one_simulation_wins_or_else_blocks(observation):
    sim = Simulator("Gomoku-v0", observation=observation)
    both = board_with([0, 1, 2, 3], [210, 211, 213, 214])
    states = sim.from_boards(
        [both, both, board_with([0, 1, 2, 30], [210, 211, 213, 214])], [0, 1, 0]
    )
    found = search(sim, states, know_nothing, 1)
    assert found.actions.tolist() == [4, 212, 212] and (found.policy.max(1) == 1).all()
    assert found.values.tolist() == [1, 1, 0]


def test_a_row_that_does_not_win_forces_nothing():
    sim = Simulator("Gomoku-v0", rule="exact")
    states = sim.from_boards([board_with([0, 1, 2, 3, 5], [])] * 2, [0, 1])
    assert (search(sim, states, know_nothing, 1).policy.max(1) < 0.1).all()


def test_a_proven_win_overrules_the_evaluator_and_ends_the_search():
    # With k=5, the search for continuous fours would find this win before the tree does.
    sim, calls = Simulator("Gomoku-v0", k=6), []

    def misleading(observations, masks):
        calls.append(len(masks))
        logits = np.zeros(masks.shape)
        logits[:, [0, 1, 2, 111]] = 9, 9, 9, 3
        return logits, np.full(len(masks), -0.99)  # So every unproven move looks like a win.

    open_four = sim.from_boards(board_with([112, 113, 114, 115], [200, 202, 204, 209]))
    found = search(sim, open_four, misleading, 800, discount=0.9)
    assert found.actions == 111 and found.policy[0, 111] == 1
    assert found.values == pytest.approx(0.9**2) and len(calls) == 4


def test_with_three_seats_each_blocks_the_next():
    sim = Simulator("MultiTicTacToe-v0", size=(3, 4))
    board = [[1, 1, 0, 2], [0, 2, 3, 1], [3, 3, 0, 2]]
    found = search(sim, sim.from_boards(board, seats=1), know_nothing, 100)
    assert found.actions == 10 and found.values == 0


@dataclass(frozen=True)
class Kingmaker(Game):
    """Seat 0 takes a draw, or lets seat 1 choose between a win for seat 0 and one for seat 2."""

    players = 3

    def start(self):
        return np.zeros(1, np.int8)

    def action_count(self):
        return 2

    def legal(self, board, seat, mask):
        mask[:] = True

    def play(self, board, seat, action, rewards):
        if seat == 1:
            rewards[2 * action] = 1
        return 1 if seat == 0 and action == 0 else OVER

    def forced_move(self, board, seat, word, mask):
        return 0 if seat == 1 else NO_MOVE  # It stops the next seat's win, and none is better.


def test_a_seat_that_loses_either_way_is_not_taken_to_block():
    grid_envs.register("Kingmaker-v0", Kingmaker)
    sim = Simulator("Kingmaker-v0", reward="outcome")
    assert search(sim, sim.initial(1), know_nothing, 20).values == pytest.approx((1 - 0.5) / 2)


def test_a_wipeout_is_seen_though_the_policy_would_never_play_it():
    def cell(name):
        return 8 * (int(name[1]) - 1) + "abcdefgh".index(name[0])

    def biased(observations, masks):
        logits = np.zeros(masks.shape)
        logits[:, cell("f5")], logits[:, cell("c5")] = 5, -50
        return logits, np.zeros(len(masks))

    sim = Simulator("Othello-v0")
    state = sim.initial(1)
    for name in ("e6", "f4", "e3", "f6", "g5", "d6", "e7"):  # After f5, c5 takes every disc.
        state = sim.step(state, [cell(name)])[0]
    found = search(sim, state, biased, 16, seed=0)
    assert found.actions != cell("f5")
    assert found.proven[0, cell("f5")] and found.action_values[0, cell("f5")] == -1


@dataclass(frozen=True)
class Doors(Game):
    """Seat 0 may draw, or let seat 1 open a door. Those lead to a loss, a draw, or on and on."""

    players: int = 2
    last_wins: bool = True

    def start(self):
        return np.zeros(1, np.int8)

    def action_count(self):
        return 40

    def legal(self, board, seat, mask):
        mask[: 40 if seat == 1 else 2] = True

    def play(self, board, seat, action, rewards):
        if seat == 0:
            return 1 if action == 0 else OVER
        rewards[0] = action == 0
        rewards[1] = action == 39 and self.last_wins
        return OVER if action < 2 or rewards[1] else 1


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("last_wins", [False, True])
def test_any_games_win_on_the_spot_is_forced_and_no_other_last_move_is(players, last_wins):
    def shy(observations, masks):
        return np.zeros(masks.shape) - np.arange(40), np.zeros((len(masks), players))

    grid_envs.register("Doors-v0", Doors)
    sim = Simulator("Doors-v0", reward="outcome", players=players, last_wins=last_wins)
    found = search(sim, sim.initial(1), shy, 2, seed=0)
    assert found.proven[0, 0] == last_wins
    assert found.action_values[0, 0] == -last_wins / (players - 1)


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize(("simulations", "moves"), [(8, 4), (32, 8), (400, 16), (2000, 16)])
def test_halving_tries_at_most_sixteen_moves(simulations, moves, explore):
    sim, rng, tried = Simulator("Gomoku-v0"), np.random.default_rng(0), set()

    def erratic(observations, masks):
        tried.update(mask.argmin() for mask in masks if (~mask).sum() == 1)
        return np.zeros(masks.shape), rng.uniform(-1, 1, len(masks))

    search(sim, sim.initial(1), erratic, simulations, seed=0, explore=explore)
    assert len(tried) == moves


def test_more_moves_are_tried_once_those_are_proven_to_lose():
    sim, blocks = Simulator("Gomoku-v0", size=9), [38, 42]

    def blind(observations, masks):
        """It ranks the two moves that stop an open three last."""
        logits = np.zeros(masks.shape)
        logits[:, blocks] = np.where(masks.sum(1, keepdims=True) == 76, -5, 20)
        return logits, np.zeros(len(masks))

    state = sim.from_boards(board_with([39, 40, 41], [0, 80], 9))
    assert search(sim, state, blind, 400, seed=0).actions in blocks


def test_values_for_each_seat_begin_with_the_seat_to_move():
    sim = Simulator("MultiTicTacToe-v0", players=4, size=6, k=5)

    def last_mover_likes_the_corner(observations, masks):
        values = np.zeros((len(masks), 4))
        values[:] = observations[:, :4, 0, 0] / 2
        return np.where(np.arange(36) < 4, 5.0, 0) * masks, values

    states = sim.from_boards(np.zeros((4, 6, 6), int), seats=[0, 1, 2, 3])
    found = search(sim, states, last_mover_likes_the_corner, 64, seed=0)
    assert found.actions.tolist() == [0] * 4 and found.values == pytest.approx(0.5, abs=0.05)


def test_an_overconfident_policy_can_be_overruled():
    sim = Simulator("Gomoku-v0", size=5)

    def wrong_about_the_corner(observations, masks):
        lead = observations[:, 0, 0, 0] - observations[:, 1, 0, 0]
        return np.where(np.arange(25) == 0, -200.0, -1000 * (np.arange(25) != 1)) * masks, lead / 2

    assert search(sim, sim.initial(1), wrong_about_the_corner, 4, seed=0).actions == 0


def test_a_single_value_is_the_opposite_for_the_other_seat():
    sim = Simulator("Gomoku-v0", size=5)

    def corner_is_good(observations, masks):
        lead = observations[:, 0, 0, 0] - observations[:, 1, 0, 0]
        return np.where(np.arange(25) < 8, 5.0, 0) * masks, lead / 2

    assert search(sim, sim.initial(3), corner_is_good, 32, seed=0).actions.tolist() == [0] * 3


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "Renju-v0", "MultiTicTacToe-v0"])
@pytest.mark.parametrize("explore", [False, True])
def test_a_tree_depends_only_on_its_own_state_and_seed(env_id, explore):
    sim, sizes = Simulator(env_id), []
    states = late_states(sim, 6, 5)
    boards = sim.boards(states)

    def counting(observations, masks):
        sizes.append(len(masks))
        answer = arbitrary(observations, masks)
        masks[:] = True  # The search must not rely on what it hands out.
        return answer

    found = search(sim, states, counting, 40, seed=10, explore=explore)
    assert len(sizes) <= 41 and max(sizes) == len(states)
    assert_same(sim.boards(states), boards)
    assert found.policy.sum(1) == pytest.approx(1) and not found.policy[~sim.masks(states)].any()
    for i, state in enumerate(states):
        alone = search(sim, state, arbitrary, 40, seed=10 + i, explore=explore)
        assert_same(tuple(alone), tuple(part[i : i + 1] for part in found))


def test_exploring_samples_from_the_policy_and_leaves_the_target_clean():
    sim, shares = Simulator("Gomoku-v0", size=5), np.array([0.6, 0.3, 0.1] + [0] * 22)

    def leaning(observations, masks):
        at_first = np.log(shares, out=np.full(25, -np.inf), where=shares > 0)
        logits = np.where(masks.all(1, keepdims=True), at_first, 0)
        return logits, np.zeros(len(masks))

    states = sim.initial(3000)
    found = search(sim, states, leaning, 4, seed=0, explore=True)
    assert np.bincount(found.actions) / 3000 == pytest.approx(shares[:3], abs=0.03)
    assert np.abs(found.policy - shares).max() < 1e-6
    assert not search(sim, states, leaning, 4, seed=0).actions.any()


@pytest.mark.parametrize(
    ("settings", "c_visit", "c_scale"),
    [
        ({}, 50, 1),
        ({"explore": True}, 50, 0.2),
        ({"explore": True, "c_scale": 1}, 50, 1),
        ({"c_visit": 3, "c_scale": 0.5}, 3, 0.5),
    ],
)
def test_the_policy_follows_the_documented_formula(settings, c_visit, c_scale):
    sim = Simulator("Gomoku-v0")
    states = late_states(sim, 4, 2)
    found = search(sim, states, arbitrary, 40, seed=0, **settings)
    logits, _ = arbitrary(sim.observe(states), sim.masks(states))
    slopes = (c_visit + found.visits.max(1, keepdims=True)) * c_scale
    # Among the tried moves, the logarithm of the policy is the formula plus a constant.
    offsets = np.log(found.policy.clip(1e-300)) - (logits + slopes * found.action_values)
    assert (found.visits > 0).sum(1).min() >= 4
    assert np.nanmax(offsets, 1) == pytest.approx(np.nanmin(offsets, 1), abs=1e-5)


@pytest.mark.parametrize(("logit_gap", "expected"), [(6, 6 + np.log(15)), (20, 20)])
def test_a_wide_gap_between_logits_is_compressed(logit_gap, expected):
    def prefers_the_centre(observations, masks):
        return 20.0 * masks * (np.arange(9) == 4), np.zeros(len(masks))

    sim = Simulator("TicTacToe-v0")
    policy = search(sim, sim.initial(1), prefers_the_centre, 1, logit_gap=logit_gap).policy[0]
    assert np.log(policy[4] / policy[0]) == pytest.approx(expected)


def test_searching_2048_beats_its_evaluator():
    sim, rng = Simulator("Grid2048-v0", size=3), np.random.default_rng(0)

    def mean_score(simulations):
        states, total = sim.initial(40, seed=0), 0
        while len(states):
            found = search(sim, states, know_nothing, simulations, seed=int(rng.integers(2**32)))
            after, rewards = sim.step(states, found.actions)
            states, total = sim.sample(after, rng), total + rewards.sum()
            states = states[~sim.terminated(states)]
        return total / 40

    assert mean_score(40) > 1.8 * mean_score(1)


def test_no_states_need_no_evaluation():
    sim = Simulator("TicTacToe-v0")
    assert search(sim, sim.initial(1)[:0], know_nothing, 5).policy.shape == (0, 9)


def test_a_search_that_would_not_fit_is_refused_with_its_size():
    sim = Simulator("Gomoku-v0")
    with pytest.raises(MemoryError, match=r"need about 1\d,\d{3},\d{3} MiB.*lower simulations"):
        search(sim, sim.initial(1000), know_nothing, 10**7)


def test_a_search_must_fit_in_its_container(monkeypatch):
    Path("memory.max").write_text(f"{psutil.Process().memory_info().rss + 2**26}\n")
    monkeypatch.setattr("grid_envs.support.memory_limit._LIMIT_FILES", ["memory.max"])
    sim = Simulator("Gomoku-v0")
    with pytest.raises(MemoryError, match="lower simulations"):
        search(sim, sim.initial(1000), know_nothing, 200)


@pytest.mark.parametrize(
    ("evaluate", "words"),
    [
        (lambda o, m: None, "two arrays"),
        (lambda o, m: (m[:, :8], np.zeros(len(m))), r"logits of shape \(2, 9\)"),
        (lambda o, m: (m, np.zeros((len(m), 1))), r"\(2,\) or \(2, 2\)"),
        (lambda o, m: (m, np.full(len(m), np.nan)), "NaN"),
        (lambda o, m: (np.where(m.all(), m, np.nan), np.zeros(len(m))), "NaN"),
        (lambda o, m: (np.full(m.shape, np.inf), np.zeros(len(m))), "infinity"),
        ([7], "function"),
    ],
)
def test_a_bad_evaluator_is_named(evaluate, words):
    sim = Simulator("TicTacToe-v0")
    with pytest.raises((TypeError, ValueError), match=words):
        search(sim, sim.initial(2), evaluate, 5)


def test_an_illegal_moves_logit_does_not_matter():
    sim = Simulator("TicTacToe-v0")
    states = late_states(sim, 5, 2)
    found = search(sim, states, lambda o, m: (np.where(m, 0, np.nan), np.zeros(len(m))), 9, seed=0)
    assert_same(tuple(found), tuple(search(sim, states, know_nothing, 9, seed=0)))


@pytest.mark.parametrize(
    "bad",
    [
        {"simulations": 0},
        {"seed": -1},
        {"explore": "yes"},
        {"discount": 1.5},
        {"c_visit": -1},
        {"c_scale": "1"},
        {"logit_gap": np.nan},
    ],
)
def test_a_bad_setting_is_named(bad):
    sim = Simulator("TicTacToe-v0")
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        search(sim, sim.initial(1), know_nothing, **{"simulations": 5} | bad)


def test_a_finished_game_cannot_be_searched():
    sim = Simulator("TicTacToe-v0")
    with pytest.raises(IllegalMoveError, match="finished"):
        search(sim, sim.from_boards([[1, 1, 1], [2, 2, 0], [0, 0, 0]]), know_nothing, 5)
