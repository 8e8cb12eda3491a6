import pytest
import torch
from sb3_contrib import MaskablePPO

from grid_envs.planning import Simulator
from grid_envs.sb3 import LinePolicy, make_vec_env


def network_and_boards(env_id, count=6, **options):
    sim = Simulator(env_id, **options)
    torch.manual_seed(0)
    network = MaskablePPO(LinePolicy, make_vec_env(env_id, 1, **options)).policy
    return network, torch.as_tensor(sim.observe(sim.initial(count, seed=0)))


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Gomoku-v0", {"size": (7, 9), "opening": 12}),
        ("MultiTicTacToe-v0", {"players": 10, "size": 5, "opening": 12}),
    ],
)
def test_playing_and_learning_see_the_same_network_as_it_changes(env_id, options):
    network, boards = network_and_boards(env_id, **options)
    earlier = None
    for _ in range(2):
        logits, values = network.score_seats(boards)
        with torch.no_grad():
            torch.testing.assert_close(network.score_seats(boards), (logits, values))
        assert values.shape == (6, options.get("players", 2))
        assert earlier is None or not torch.allclose(values, earlier, atol=1e-3)
        assert boards[:, -1].flatten(1).gather(1, logits.argmax(1, keepdim=True)).all()
        earlier = values.detach()
        values.sum().backward()
        network.optimizer.step()


@pytest.mark.parametrize(
    ("env_id", "options"), [("Grid2048-v0", {}), ("TicTacToe-v0", {"observation": "threats"})]
)
def test_other_observations_are_refused(env_id, options):
    with pytest.raises(ValueError, match="observation='planes'"):
        MaskablePPO(LinePolicy, make_vec_env(env_id, 1, **options))
