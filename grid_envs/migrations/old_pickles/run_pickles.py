"""Migrations of the pickled run descriptions of releases 0.1 to 0.3."""

import dataclasses
from typing import Any

from grid_envs.migrations.old_pickles.stand_ins import become
from grid_envs.runs import RunInfo


class OldRunInfo:
    """Becomes a `RunInfo`, with the defaults of the fields that were added since."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        known = {field.name for field in dataclasses.fields(RunInfo)}
        arguments = {name: value for name, value in state.items() if name in known}
        RunInfo.__init__(become(self, RunInfo), **arguments)
