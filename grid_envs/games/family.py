"""The families and IDs of Connect Four and Othello."""

from grid_envs.registry import Family, register

CONNECT_FOUR = Family(
    "ConnectFour",
    "grid_envs.games.connect_four:ConnectFour",
    env="grid_envs.games.envs:ConnectFourEnv",
    vector_env="grid_envs.games.envs:ConnectFourVectorEnv",
    network="grid_envs.alphazero.networks:cell_network",
    workloads="grid_envs.games.workloads:CONNECT_FOUR",
)
OTHELLO = Family(
    "Othello",
    "grid_envs.games.othello:Othello",
    env="grid_envs.games.envs:OthelloEnv",
    vector_env="grid_envs.games.envs:OthelloVectorEnv",
    network="grid_envs.alphazero.networks:cell_network",
    workloads="grid_envs.games.workloads:OTHELLO",
)


def register_ids() -> None:
    register("ConnectFour-v0", CONNECT_FOUR, "Drop discs to make four in a line")
    register("Othello-v0", OTHELLO, "Turn discs over, and end with the most")
