"""Nothing that was kept from before an edit to a game passes for the game as it is now."""

import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from stable_baselines3 import A2C

import grid_envs
from grid_envs import agents
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.fingerprint import fingerprint, kept_rules, require_same_play
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.games.connect_four import ConnectFour
from tests.core.provenance.notebook_game import EDITS, MISERE, run_cell
from tests.driving import started
from tests.games.samples import Nim, Pig


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_changes_the_fingerprint(edit):
    kept = json.loads(json.dumps(kept_rules(run_cell())))
    require_same_play(kept, run_cell(), "the run")
    edited = run_cell(*EDITS[edit])
    with pytest.raises(ValueError, match=r"^the run learnt other rules.*--may-differ rules"):
        require_same_play(kept, edited, "the run")


def test_an_edit_to_what_a_class_reads_is_noticed_without_a_new_class():
    options = run_cell()
    kept = kept_rules(options)
    type(options.game).PRIZE = 2.0
    with pytest.raises(ValueError, match="other rules"):
        require_same_play(kept, make_options("Take-v0"), "the run")
    require_same_play(kept, options, "the run")


def test_an_edited_default_is_refused_by_its_name():
    provenance = Provenance.of("Take-v0", [run_cell()])
    edited = run_cell("int = 5", "int = 6")
    with pytest.raises(ValueError, match=r"learnt with sticks=5, .* the default sticks=6"):
        provenance.check(edited)
    with permitting(may_differ=["sticks"]):
        provenance.check(edited)
    provenance.check(edited.changed(sticks=5))


def test_a_files_text_never_reaches_the_class():
    options = run_cell()
    kept = kept_rules(options) | {"values": {"sticks": "a/path"}}
    require_same_play(kept, options, "the run")  # `start` would fail on that text.
    with pytest.raises(ValueError, match="damaged"):
        require_same_play({"values": 3}, options, "the run")


def test_tidying_the_class_keeps_its_fingerprint():
    before = fingerprint(run_cell().game)
    assert fingerprint(run_cell("= 1, self.LUCK", "= 0.1, self.LUCK * 0.1").game) == before


def test_stored_fingerprints_stay_valid():
    """Models hold these, so no release of this package, Python or NumPy may change them."""
    assert [fingerprint(Nim()), fingerprint(Pig())] == ["5274867c26939dc0", "f741f06495b4586e"]


def test_a_model_refuses_an_edited_game_in_every_form():
    run_cell()
    model = A2C("MlpPolicy", gym.make("Take-v0"))
    model.save("plain.zip")
    kept = agents.make(model, gym.make("Take-v0"))
    agents.make("plain.zip", gym.make("Take-v0", sticks=7))
    run_cell(*MISERE)
    env = started("Take-v0", sticks=7)
    for source in (model, model.policy, "plain.zip", "mcts:model=plain.zip,reward=score", kept):
        with pytest.raises(ValueError, match="the model learnt other rules"):
            agents.make(source, env)
        assert env.action_masks()[agents.make(source, env, may_differ=["rules"]).act(env)]
    vars(model.action_space)["learnt_from"] = '{"family": "Take", "env_id": null, "variants": [{}]}'
    agents.make(model.policy, env)


def test_a_kept_search_plays_by_the_rules_of_each_env():
    agent, moves = agents.MCTS(seed=0), []
    for edit in ((), MISERE):
        run_cell(*edit)
        moves.append(agent.act(started("Take-v0", sticks=2, seat=0)))
    assert moves == [1, 0]


def test_a_spec_is_json_and_its_pickle_keeps_the_class():
    run_cell()
    spec = gym.make("Take-v0", sticks=1, seat=0).spec
    text, pickled = spec.to_json(), pickle.dumps(gym.spec("Nim-v0"))
    assert gym.make(EnvSpec.from_json(text)).reset()[0][0] == 1
    assert gym.make_vec(EnvSpec.from_json(text), 2).reset()[0].shape == (2, 3)
    assert copy.deepcopy(spec).to_json() == text
    assert pickle.loads(pickled).to_json() == gym.spec("Nim-v0").to_json()
    grid_envs.register("Nim-v0", Pig)
    try:
        assert isinstance(gym.make(pickle.loads(pickled)).unwrapped.engine.game, Nim)
    finally:
        grid_envs.register("Nim-v0", Nim)
    with pytest.raises(ValueError, match="first import the module that registers it"):
        gym.make(EnvSpec.from_json(text.replace("Take-v0", "Gone-v0")))


def test_a_variant_of_a_built_in_game_can_be_registered_again_but_not_its_id():
    for cols in (9, 10):
        grid_envs.register("MyFive-v0", ConnectFour, cols=cols, k=5)
    assert gym.make("MyFive-v0").action_space.n == 10
    with pytest.raises(ValueError, match="already registered"):
        grid_envs.register("ConnectFour-v0", ConnectFour, cols=9)
    assert np.shape(started("ConnectFour-v0").board) == (6, 7)
