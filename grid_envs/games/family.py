"""The IDs of the one-file games."""

from grid_envs.registry import Family, register


def _family(name: str, module: str) -> Family:
    envs = f"{__package__}.envs:{name}"
    game = f"{__package__}.{module}:{name}"
    return Family(name, game, env=f"{envs}Env", vector_env=f"{envs}VectorEnv")


CONNECT_FOUR = _family("ConnectFour", "connect_four")
OTHELLO = _family("Othello", "othello")


def register_ids() -> None:
    register("ConnectFour-v0", CONNECT_FOUR, "Drop discs to make four in a line")
    register("Othello-v0", OTHELLO, "Turn discs over, and end with the most")
