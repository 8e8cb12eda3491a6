import numpy as np
import pytest

from grid_envs import pretrained
from grid_envs.agents.evaluators import as_evaluator
from grid_envs.planning import Simulator

NEAR_TIE = 0.05  # Another runtime may round differently, so every such move must be sound.


def lost_lines(evaluate, seat):
    """Count the games that the network can lose from a seat, against every sequence of replies."""
    sim = Simulator("TicTacToe-v0", reward="outcome")
    states = sim.initial(1, seed=0)
    lost = 0
    while len(states):
        moves = sim.masks(states)
        if sim.seats(states)[0] == seat:
            logits = np.where(moves, evaluate(sim.observe(states), moves)[0], -np.inf)
            moves = logits >= logits.max(1, keepdims=True) - NEAR_TIE
        parents, actions = np.nonzero(moves)
        states, rewards = sim.step(states[parents], actions)
        lost += np.count_nonzero(rewards[:, seat] < 0)
        states = states[~sim.terminated(states)]
    return lost


@pytest.mark.parametrize("seat", [0, 1])
def test_the_pretrained_agent_loses_on_no_line_of_play(seat):
    assert lost_lines(as_evaluator(pretrained.network_file("TicTacToe-v0")), seat) == 0
    assert lost_lines(lambda _, masks: (np.tile(np.arange(9), (len(masks), 1)), None), seat) > 0
