"""The former name of `StepThreads`, until its users have moved."""

from grid_envs.compiled.step_threads import StepThreads


class Crew(StepThreads):
    def close(self) -> None:
        """The pool is shared, so there is nothing to release."""
