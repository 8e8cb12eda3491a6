"""Small networks of a user's own, and ways to compare them."""

import numpy as np
from torch import nn

from grid_envs.agents.evaluators import as_evaluator
from grid_envs.planning import Simulator
from tests.planning.oracles import late_states


class Net(nn.Module):
    def __init__(self, inputs, actions, width=32, activation=nn.ReLU):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, width), nn.BatchNorm1d(width), activation())
        self.policy = nn.Linear(width, actions)
        self.value = nn.Linear(width, 1)

    def forward(self, observations):
        hidden = self.body(observations.view(len(observations), -1))
        return self.policy(hidden), self.value(hidden)


class Centred(Net):
    """It learns a number that is not in its `state_dict`."""

    mean = 0.0

    def forward(self, observations):
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * observations.mean().item()
        return super().forward(observations - self.mean)


def weights(learner):
    return nn.utils.parameters_to_vector(learner.network.parameters()).detach()


def assert_same_answers(*models, count=37, sim=None):
    sim = sim or Simulator("TicTacToe-v0")
    states = late_states(sim, count, 3)
    answers = (as_evaluator(model)(sim.observe(states), sim.masks(states)) for model in models)
    for ours, theirs in zip(*answers, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
