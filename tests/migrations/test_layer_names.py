"""A stored run of an `AfterstatePolicy` resumes in tests/release."""

from grid_envs.migrations.layer_names import upgrade_layer_names
from grid_envs.sb3 import LinePolicy, make_vec_env
from tests.release.learners import LINES


def test_a_line_policys_parts_get_the_names_that_they_have_today():
    env = make_vec_env("TicTacToe-v0")
    policy = LinePolicy(env.observation_space, env.action_space, lambda _: 0.1, **LINES)
    current = {type(module).__name__ for module in policy.modules()}
    assert upgrade_layer_names(["_Patterns", "_Round"], current) < current


def test_only_an_earlier_afterstate_policy_changes_its_optimizer():
    assert upgrade_layer_names(["_Scorer", "Adam"], ["Muon"]) == {"_ValueNetwork", "Muon"}
    assert upgrade_layer_names(["_Scorer", "Adam"], ["Adam"]) == {"_ValueNetwork", "Adam"}
    assert upgrade_layer_names(["_ValueNetwork", "Adam"], ["Muon"]) == {"_ValueNetwork", "Adam"}
