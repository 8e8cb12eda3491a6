"""What `grid-envs bench` times for Connect Four and Othello."""

from collections.abc import Mapping

from grid_envs.core.family_components.workloads import (
    Comparison,
    Workload,
    Workloads,
    two_player_gains,
)


def _workloads(name: str, env_id: str, values: Mapping[str, tuple[object, ...]]) -> Workloads:
    against_random = Workload(env_id)
    cost_of_opponent = Comparison(against_random, against_random.given(opponent=None))
    return Workloads(
        option_values=values,
        option_costs={f"{name} against random": cost_of_opponent},
        version_gains=two_player_gains(name, env_id),
    )


CONNECT_FOUR = _workloads(
    "Connect Four", "ConnectFour-v0", {"rows": (8,), "cols": (8,), "k": (3, 4, 6)}
)
OTHELLO = _workloads("Othello", "Othello-v0", {"size": (4, 8)})
