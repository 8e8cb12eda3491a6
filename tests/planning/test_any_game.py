"""The simulator and the search on a user's games."""

import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest

from grid_envs import CHANCE, OVER, IllegalMoveError, RulesError, agents, multiagent
from grid_envs.planning import Simulator, search
from tests.driving import assert_same, legal_actions, started
from tests.planning.games import Dig

ODDS = np.array([1, 2, 5]) / 8


def misleading(observations, masks):
    return np.sin(observations[:, :1] * np.arange(1, 4)), np.cos(observations[:, 0])


def farther(before, actions, after, info):
    return (after - before)[:, 0] + 0.5 * actions + info["seat"] + info["winner"]


def ahead(boards):
    return boards[:, 0] / 3


def exact_q_values(game, place, seat, discount):
    """Each legal action's returns for every seat, from the game's methods as plain Python."""

    def follow(method, place, seat, choice):
        board, rewards = np.array([place]), np.zeros(game.players)
        after = method(board, seat, choice, rewards)
        if after == CHANCE:
            return ODDS @ [follow(game.resolve, place, seat, outcome) for outcome in range(3)]
        return rewards if after == OVER else rewards + discount * value(int(board[0]), after)

    def q_values(place, seat):
        game.legal(np.array([place]), seat, mask := np.zeros(3, bool))
        return {action: follow(game.play, place, seat, action) for action in np.flatnonzero(mask)}

    @functools.cache
    def value(place, seat):
        found = np.array([*q_values(place, seat).values()])
        return found[found[:, seat] >= found[:, seat].max() - 1e-9].mean(0)

    return q_values(place, seat)


@pytest.mark.parametrize("evaluate", [misleading, None])
@pytest.mark.parametrize("players", [1, 2, 3, pytest.param(10, marks=pytest.mark.slow)])
def test_a_long_search_is_exact(players, evaluate):
    sim, places = Simulator("Dig-v0", players=players), np.arange(2, 8)
    states = sim.from_boards(places[:, None], seats=places % players)
    found = search(sim, states, evaluate, 3000, seed=0, discount=0.9)
    for place, action, value in zip(places, found.actions, found.values, strict=True):
        seat = place % players
        q_values = {a: w[seat] for a, w in exact_q_values(Dig(players), place, seat, 0.9).items()}
        assert value == pytest.approx(max(q_values.values())) == q_values[action]


def test_new_games_are_those_of_the_env():
    sim, envs = Simulator("Dig-v0"), gym.make_vec("Dig-v0", 50, opponent=None)
    seen, _ = envs.reset(seed=4)
    assert_same(sim.observe(sim.initial(50, seed=4)), seen)
    assert set(seen[:, 0]) == {1, 2, 3} and seen.dtype == np.int16


def test_a_step_gives_every_seat_the_mean_of_what_the_env_does():
    options = {"players": 3, "gamma": 0.9, "shaping": {"lead": 2, ahead: 1}}
    options["reward"] = {"score": 2, "outcome": 3, "survival": 0.1, farther: 0.5}
    sim, env = Simulator("Dig-v0", **options), multiagent.env("Dig-v0", **options)
    for place, action in [(2, 0), (2, 1), (2, 2), (6, 1), (6, 2)]:
        expected = {}
        for seed in range(30):
            env.reset(seed=seed, options={"board": [place]})
            state = sim.from_env(env)
            env.step(action)
            expected[sim.boards(sim.from_env(env)).item()] = list(env.rewards.values())
        after, rewards = sim.step(state, [action])
        outcomes, _, odds = sim.outcomes(after)
        assert odds == pytest.approx(ODDS if action == 2 else [1])
        assert rewards[0] == pytest.approx(odds @ [expected[p] for p in sim.boards(outcomes)[:, 0]])


def test_the_search_and_the_simulator_agree_on_functions_and_shaping():
    sim = Simulator("Dig-v0", players=1, reward=farther, shaping={"lead": 2, ahead: 1}, gamma=0.5)
    state = sim.from_boards([7])
    expected = sim.step(state[[0, 0, 0]], [0, 1, 2])[1]
    assert search(sim, state, misleading, 50).values == pytest.approx(expected.max())
    with pytest.raises(ValueError, match="playouts can't call"):
        search(sim, state, None, 50)


def test_only_an_afterstate_awaits_chance():
    sim, rng = Simulator("Dig-v0"), np.random.default_rng(0)
    states = sim.from_boards([[2]] * 3)
    after, _ = sim.step(states, [0, 1, 2])
    assert sim.seats(after).tolist() == [0, 1, 0] and not sim.terminated(after).any()
    assert sim.keys(after)[2] != sim.keys(states)[2]
    assert sim.outcomes(after)[1].tolist() == [0, 1, 2, 2, 2]
    sampled = sim.boards(sim.sample(after[np.arange(9000) % 3], rng)).reshape(-1, 3)
    assert (sampled[:, :2] == [3, 4]).all()
    assert np.bincount(sampled[:, 2])[3:] / 3000 == pytest.approx(ODDS, abs=0.03)
    for call in (lambda: sim.step(after, [0, 0, 0]), lambda: search(sim, after, None, 5)):
        with pytest.raises(IllegalMoveError, match="state 2 is an afterstate"):
            call()


def test_positions_keep_the_scores_that_decide_the_winner():
    sim, rng = Simulator("Dig-v0", reward="outcome"), np.random.default_rng(0)
    scored, states = Simulator("Dig-v0"), sim.initial(200, seed=0)
    leads, winners = np.zeros(200), np.zeros(200)
    while (going := ~sim.terminated(states)).any():
        actions = legal_actions(sim.masks(states[going])[:, :2], rng)
        leads[going] += scored.step(states[going], actions)[1] @ [1, -1]
        states[going], rewards = pickle.loads(pickle.dumps(sim)).step(states[going], actions)
        winners[going] += rewards[:, 0]
    assert_same(winners, np.sign(leads.round(9)))
    assert set(winners) >= {-1, 1}


def test_playouts_end_in_a_game_that_does_not():
    env = started("Endless-v0")
    assert agents.make("mcts:simulations=10", env).act(env) == 1


def test_a_fault_in_the_rules_is_named():
    sim = Simulator("Faulty-v0")
    with pytest.raises(RulesError, match=r"Faulty\.play raised IndexError"):
        sim.step(sim.from_boards([2]), [0])
    with pytest.raises(RulesError, match=r"Faulty\.play raised IndexError"):
        search(sim, sim.initial(1), None, 5)
