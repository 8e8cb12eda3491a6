"""Run folders, and what training scripts share: flags, a budget, checkpoints and a curve."""

from grid_envs import pickling
from grid_envs.compiled.threads import usable_cores
from grid_envs.game2048.family import GAME_2048
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.runs.comparing import Comparison, compare
from grid_envs.runs.run import Run
from grid_envs.runs.scripts.flags import argument_parser
from grid_envs.runs.storage.checkpoints import Player
from grid_envs.runs.storage.folder import RunInfo, read_run
from grid_envs.support.console import reporting_mistakes
from grid_envs.support.key_values import parse_key_values as parse_options

__all__ = [
    "GAME_2048",
    "IN_A_ROW",
    "Comparison",
    "Player",
    "Run",
    "RunInfo",
    "argument_parser",
    "compare",
    "parse_options",
    "read_run",
    "reporting_mistakes",
    "usable_cores",
]

pickling.publish(__name__)
