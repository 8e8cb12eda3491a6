"""What `grid-envs bench` times for the in-a-row games."""

from grid_envs.core.family_components.workloads import (
    Comparison,
    Workload,
    Workloads,
    two_player_gains,
)

_TIC_TAC_TOE = Workload("TicTacToe-v0").given(opponent=None)
_ONE_GOMOKU = Workload("Gomoku-v0", 1).given(opponent=None)

WORKLOADS = Workloads(
    option_values={
        "size": (3, 4, 5, (4, 6), 8, 19),
        "players": (2, 4),
        "k": (3, 4, 6),
        "rule": ("freestyle", "exact", "renju"),
        "opponent": ("perfect",),
    },
    option_costs={
        "one env, threats shaping": Comparison(
            _ONE_GOMOKU.given(shaping={"threats": 1}), _ONE_GOMOKU
        ),
        "SameStep": Comparison(_TIC_TAC_TOE.given(autoreset_mode="SameStep"), _TIC_TAC_TOE),
    },
    version_gains={
        **two_player_gains("tic-tac-toe", "TicTacToe-v0"),
        **two_player_gains("Gomoku", "Gomoku-v0"),
    },
)
