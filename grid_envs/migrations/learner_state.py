"""AlphaZero's `learner.pt` in its earlier formats, and the SB3 model that 0.2 stored instead."""

from pathlib import Path
from typing import Any

from grid_envs.runs.storage.folder import MODEL_FILE, RunInfo
from grid_envs.sb3.models.loading import trained
from grid_envs.sb3.policies.line_policy import LinePolicy


def upgrade(content: dict[str, Any]) -> dict[str, Any]:
    """The content of a `learner.pt` of any format, in today's."""
    if content["format"] == 1:
        content = content | {"format": 2, "attributes": {}, "probe": None}
    if content["format"] == 2:
        content = content | {"format": 3}
        if "focus" in (content["sizes"] or {}):
            # The line network held a whole SB3 policy, which has a format number of its own.
            del content["network"]["lines._extra_state"]
    return content


def from_model(folder: Path, steps: int) -> dict[str, Any] | None:
    """The `LinePolicy` in a run folder of 0.2 as a `learner.pt`, or None if there is none."""
    policy = trained(folder).policy if (folder / MODEL_FILE).exists() else None
    if not isinstance(policy, LinePolicy):
        return None
    return {
        "format": 1,
        "network": {f"lines.{name}": value for name, value in policy.state_dict().items()},
        "value_unit": 1.0,
        "optimizer": None,
        "sizes": {name: getattr(policy, name) for name in LinePolicy.SETTINGS},
        "steps": steps,
        "saves": [],
    }


def upgrade_curve(info: RunInfo) -> None:
    """Note that a curve with no `simulations` measures the network alone, as up to 0.3."""
    if info.evaluations:
        info.measured.setdefault("simulations", None)
