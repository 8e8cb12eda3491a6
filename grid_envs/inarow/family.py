"""What the in-a-row family offers, and its IDs."""

from grid_envs.registry import Family, register

IN_A_ROW = Family(
    "in-a-row",
    "grid_envs.inarow.game:InARow",
    env="grid_envs.inarow.env:InARowEnv",
    vector_env="grid_envs.inarow.env:InARowVectorEnv",
    agents={
        "perfect": "grid_envs.inarow.agents.perfect:PerfectAgent",
        "search": "grid_envs.inarow.agents.search:SearchAgent",
        "gomocup": "grid_envs.inarow.gomocup.manager:GomocupAgent",
    },
    dynamics="grid_envs.inarow.dynamics:InARowDynamics",
    outcome_metrics="grid_envs.inarow.metrics:InARowMetrics",
    match="grid_envs.inarow.match:InARowMatch",
    recording="grid_envs.inarow.recording:InARowRecording",
    solver="grid_envs.inarow.agents.perfect:solve",
    network="grid_envs.alphazero.networks:line_network",
    curve_opponent="greedy",
    recipe="grid_envs.inarow.recipes:recipe",
    workloads="grid_envs.inarow.workloads:WORKLOADS",
)


def register_ids() -> None:
    register("TicTacToe-v0", IN_A_ROW, "Three in a row on 3x3", {"size": 3, "k": 3})
    register(
        "MultiTicTacToe-v0", IN_A_ROW, "Three in a row for 3 to 10 players", {"players": 3, "k": 3}
    )
    register("Gomoku-v0", IN_A_ROW, "Five or more in a row on 15x15", {"size": 15, "k": 5})
    register(
        "Renju-v0",
        IN_A_ROW,
        "Gomoku with forbidden moves for Black",
        {"size": 15, "k": 5, "rule": "renju"},
    )
