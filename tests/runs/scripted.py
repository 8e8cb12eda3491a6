"""A learner whose model is a number, and a curve whose points are given in advance."""

from unittest import mock

from grid_envs import registry, runs

FILES = ("model.txt", "state/optimizer.txt")


class ScriptedCurve:
    """Stands in for the measuring object. An agent is its own value."""

    key = "mean_score"
    measure = "mean score"

    def __init__(self, *arguments, **settings):
        pass

    def point(self, agent, should_stop):
        return None if should_stop() else {"value": agent, "interval": None}


def scripted_curve():
    return mock.patch.dict(registry.SERVICES, curve=f"{__name__}:ScriptedCurve")


def write(path, steps):
    """Plainly and in two goes, as a user would, so that it can be caught half done."""
    path.parent.mkdir(exist_ok=True)
    path.write_text("steps ")
    with path.open("a") as file:
        file.write(str(steps))


def steps_in(path):
    return int(path.read_text().removeprefix("steps "))


def train(folder, values, total, *, in_place=False, keep=None, before_step=None):
    """Train a step at a time. The model of `n` steps has the value `values[n]`."""
    run = runs.Run(folder, "Grid2048-v0", resume=True)
    run.set_budget(total)
    run.track(evaluate_every=1, keep=keep)
    steps = steps_in(run.path / FILES[0]) if run.resumed else 0
    player = runs.Player(lambda: values[steps], lambda into: write(into / FILES[0], steps))
    if in_place:
        paths = [run.path / name for name in FILES]
        writers = {"save": lambda: [write(path, steps) for path in paths]}
    else:
        writers = {"save_state": lambda into: write(into / FILES[1], steps)}
    with run.training("mean score", player=player, **writers) as go_on:
        while go_on(steps):
            if before_step is not None:
                before_step(steps)
            steps += 1
    return run
