"""Simple evaluators, late positions, and exact values to compare a search with."""

import functools

import numpy as np

from tests.driving import legal_actions


def know_nothing(observations, masks):
    assert len(masks) and masks.any(1).all()
    return np.zeros(masks.shape), np.zeros(len(masks))


def arbitrary(observations, masks):
    """Varied answers that depend on the position alone."""
    flat = observations.reshape(len(masks), -1)
    codes = (flat * np.arange(1, flat.shape[1] + 1) ** 2).sum(1)
    return np.sin(codes[:, None] * np.arange(1, masks.shape[1] + 1)), np.cos(codes) / 2


def late_states(sim, count, moves):
    rng = np.random.default_rng(0)
    states = sim.initial(count, seed=0)
    for _ in range(moves):
        states = sim.sample(sim.step(states, legal_actions(sim.masks(states), rng))[0], rng)
        states = states[~sim.terminated(states)]
    return states


def exact_q_values(sim, states, discount):
    """Each move's Q-value for its mover, by plain expectimax. Equal moves are equally likely."""

    def q_values(state):
        actions = np.flatnonzero(sim.masks(state))
        after, rewards = sim.step(state[[0] * len(actions)], actions)
        outcomes, parents, odds = sim.outcomes(after)
        for board, parent, chance in zip(sim.boards(outcomes), parents, odds, strict=True):
            rewards[parent] += discount * chance * value(tuple(map(tuple, board.tolist())))
        return actions, rewards, rewards[:, sim.seats(state)[0]]

    @functools.cache
    def value(board):
        state = sim.from_boards(board)
        if sim.terminated(state):
            return np.zeros(sim.players)
        _, rewards, own = q_values(state)
        return rewards[own >= own.max() - 1e-9].mean(0)

    found = np.full(sim.masks(states).shape, -np.inf)
    for row, state in zip(found, states, strict=True):
        actions, _, row[actions] = q_values(state)
    return found
