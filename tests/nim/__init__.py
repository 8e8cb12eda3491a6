"""Nim, as a family that lives outside the package. Importing it registers `Nim-v0`."""

from grid_envs.registry import WIN_RATE, Family, register

NIM = Family(
    "Nim",
    env=f"{__name__}.env:NimEnv",
    vector_env=f"{__name__}.env:NimVectorEnv",
    curve=WIN_RATE,
    agents={"perfect": f"{__name__}.agents:PerfectAgent"},
    judge="grid_envs.core.turn_judge:TurnJudge",
    match="grid_envs.core.match:Match",
    recording=f"{__name__}.recording:NimRecording",
    simulator=f"{__name__}.dynamics:NimDynamics",
)
register("Nim-v0", NIM, "Whoever takes the last stick wins")
