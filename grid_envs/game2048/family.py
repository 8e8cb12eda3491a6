"""What the 2048 family offers, and its IDs."""

from grid_envs.registry import Family, register

GAME_2048 = Family(
    "2048",
    "grid_envs.game2048.game:Game2048",
    engine="grid_envs.game2048.engine:Engine2048",
    env="grid_envs.game2048.env:Grid2048Env",
    vector_env="grid_envs.game2048.env:Grid2048VectorEnv",
    fps=30,
    agents={
        "greedy": "grid_envs.game2048.agents.greedy:Greedy2048Agent",
        "perfect": "grid_envs.game2048.agents.perfect:Perfect2048Agent",
        "search": "grid_envs.game2048.agents.expectimax:ExpectimaxAgent",
    },
    score_metrics="grid_envs.game2048.metrics:Metrics2048",
    match="grid_envs.game2048.match:Match2048",
    recording="grid_envs.game2048.recording:Recording2048",
    dynamics="grid_envs.game2048.dynamics:Dynamics2048",
    solver="grid_envs.game2048.agents.perfect:solve",
    weights_agent="grid_envs.game2048.agents.expectimax:from_weights",
    td_benchmark="grid_envs.game2048.agents.td_timing:time_learning",
    weights_evaluator="grid_envs.game2048.agents.weights_evaluator:WeightsEvaluator",
    recipe="grid_envs.game2048.recipes:recipe",
    workloads="grid_envs.game2048.workloads:WORKLOADS",
)


def register_ids() -> None:
    register("Grid2048-v0", GAME_2048, "Standard 2048", nickname="normal")
    register(
        "Grid2048Hard-v0",
        GAME_2048,
        "2048 with a sliding blocker",
        {"blockers": 1, "start_tiles": 1},
        nickname="hard",
    )
    register(
        "Grid2048Extreme-v0",
        GAME_2048,
        "2048 with four sliding blockers",
        {"blockers": 4, "start_tiles": 1},
        nickname="extreme",
    )
    register(
        "Grid2048Cascade-v0",
        GAME_2048,
        "Merges chain within a move; 2048 wins",
        {
            "merge": "cascade",
            "four_probability": 0.5,
            "start_tiles": 1,
            "spawn_on_noop": True,
            "target": 2048,
        },
    )
    register(
        "Grid2048Twos-v0",
        GAME_2048,
        "Only 2s appear; a full board loses",
        {"four_probability": 0, "start_tiles": 1, "spawn_on_noop": True, "end_when_full": True},
    )
