"""Going through a recorded game with an agent."""

from contextlib import ExitStack

from grid_envs import agents
from grid_envs.core.players.agent import owned
from grid_envs.planning.analysis import Analysis, analysis_of
from grid_envs.records import Record
from grid_envs.support.console import progress_bar


def analyses(
    record: Record, agent: object, seed: int, trust: bool, only: int | None = None
) -> list[Analysis]:
    """One before each move and one after the last, or else `only` that after so many moves."""
    found, first = [], next(record.replay())
    with ExitStack() as held, progress_bar() as bar:
        made = agents.make(agent, first.engine, seed, trust=trust)
        player = owned(made, agent, held)
        positions = zip(record.replay(), [*record.actions, None], strict=True)
        steps = bar.track(positions, len(record.actions) + 1, description="analysing")
        for number, (env, action) in enumerate(steps):
            if only in (None, number):
                is_legal = action is not None and env.action_masks()[action]
                found.append(analysis_of(env.engine, player, action if is_legal else None))
    return found
