import copy

import pytest
import torch
from torch import nn

from grid_envs.networks.muon import Muon, orthogonalised


def problem():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 1))
    inputs = torch.randn(64, 6)
    return network, inputs, inputs[:, :1] * inputs[:, 1:2]


def fit(network, optimizer, inputs, targets, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (network(inputs) - targets).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_keeps_the_directions_and_evens_out_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(100 * matrix) @ right.T
    assert ((sizes.diagonal() > 0.6) & (sizes.diagonal() < 1.25)).all()
    assert torch.allclose(sizes, sizes.diagonal().diag(), atol=1e-3)


def test_it_learns_and_so_does_its_copy():
    network, inputs, targets = problem()
    optimizer = Muon(network.parameters(), [network[0].weight], lr=0.02)
    untrained = fit(network, optimizer, inputs, targets, 1)
    twin = copy.deepcopy((network, optimizer))
    trained = fit(network, optimizer, inputs, targets, 100)
    assert trained < untrained / 10
    assert fit(*twin, inputs, targets, 100) == trained


def test_it_goes_on_from_adams_state():
    network, inputs, targets = problem()
    adam = torch.optim.Adam(network.parameters(), lr=0.02)
    begun = fit(network, adam, inputs, targets, 5)
    optimizer = Muon(network.parameters(), [network[0].weight])
    optimizer.load_state_dict(adam.state_dict())
    assert fit(network, optimizer, inputs, targets, 100) < begun / 10
