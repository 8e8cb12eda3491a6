"""Going through a recorded game with an agent."""

from contextlib import ExitStack

from grid_envs import agents
from grid_envs.core.players.agent import close_if_built
from grid_envs.planning.analysis import Analysis, analysis_of
from grid_envs.records import Record
from grid_envs.support.console import progress_bar


def analyses(
    record: Record, agent: object, seed: int, trust: bool, only: int | None = None
) -> list[Analysis]:
    """An analysis of the position before each move, and of the last position.

    :param only: Analyse only the position after this many moves.
    """
    found = []
    at_start = next(record.replay())
    with ExitStack() as stack, progress_bar() as bar:
        made = agents.make(agent, at_start.engine, seed, trust=trust)
        analyst = close_if_built(made, agent, stack)
        positions = zip(record.replay(), [*record.actions, None], strict=True)
        steps = bar.track(positions, len(record.actions) + 1, description="analysing")
        for number, (env, action) in enumerate(steps):
            if only is None or only == number:
                is_legal = action is not None and env.action_masks()[action]
                found.append(analysis_of(env.engine, analyst, action if is_legal else None))
    return found
