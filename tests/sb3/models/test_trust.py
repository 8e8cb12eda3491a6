import base64
import io
import json
import os
import pickle
import pkgutil
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs import agents
from grid_envs.sb3 import SelfPlay, export_onnx, make_vec_env
from grid_envs.sb3.models import unpickling
from grid_envs.sb3.models.model_file import ModelFile
from grid_envs.sb3.models.unpickling import unpickle
from tests.driving import started

GAME = "TicTacToe-v0"


class Telltale:
    """Unpickling it makes the folder `ran`."""

    def __reduce__(self):
        return os.makedirs, ("ran", 0o777, True)


class Importable(FlattenExtractor):
    pass


def saved(name="model.zip", env=None, **settings):
    model = A2C("MlpPolicy", env or make_vec_env(GAME, 2), **settings).learn(10)
    model.save(name)
    return model


def rewrite(parts=None, **pickles):
    """Replace parts of model.zip, None removing one, and entries of its data."""
    with zipfile.ZipFile("model.zip") as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    entries = {name: {":serialized:": base64.b64encode(p).decode()} for name, p in pickles.items()}
    old["data"] = json.dumps(json.loads(old["data"]) | entries)
    with zipfile.ZipFile("model.zip", "w") as archive:
        for name, content in (old | (parts or {})).items():
            if content is not None:
                archive.writestr(name, content)


@pytest.mark.parametrize(
    "place", ["policy_kwargs", "action_space", "_last_obs", "learnt_from", "pth", "statistics"]
)
def test_no_part_of_a_model_runs_its_code_without_trust(place):
    saved(env=VecNormalize(make_vec_env(GAME, 2), norm_obs=place == "statistics"))
    if place == "statistics":
        Path("vecnormalize.pkl").write_bytes(pickle.dumps(Telltale()))
    elif place == "pth":
        torch.save(Telltale(), tensors := io.BytesIO())
        rewrite({"policy.pth": tensors.getvalue()})
    else:
        rewrite(**{place: pickle.dumps(Telltale())})
    with pytest.raises(ValueError, match=r"asks for 'os\.makedirs'.*trust=True"):
        agents.make("model.zip", gym.make(GAME))
    assert not Path("ran").exists()


def test_what_playing_does_not_need_is_neither_opened_nor_refused():
    stock = {"activation_fn": torch.nn.GELU, "optimizer_class": RMSpropTFLike}
    saved(learning_rate=lambda left: np.float64(left / 1e3), policy_kwargs=stock)
    rewrite(ep_info_buffer=pickle.dumps(Telltale()))
    agents.make("model.zip", gym.make(GAME))
    assert ModelFile(Path("model.zip")).parameters().keys() == {"policy", "policy.optimizer"}
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "data",
    [
        b"cthis\ns\n.",  # Importing it would print.
        b"cgymnasium.spaces.box\nnp\n.",
        b"\x80\x04cgymnasium.spaces.box\nBox.__init__.__globals__\n.",
        b"ctorch.serialization\nload\n.",
        b"cstable_baselines3.common.vec_env\nSubprocVecEnv\n.",
        b"cgrid_envs.sb3\nSelfPlay\n.",
        b"cgrid_envs.sb3.model_agent\nModelAgent\n.",
        pickle.dumps(np.array([None])),
    ],
)
def test_the_allow_list_has_no_side_doors(data):
    with pytest.raises(ValueError, match="not on the allow-list"):
        unpickle(data)
    assert "this" not in sys.modules


def test_a_file_may_name_a_network_but_not_make_or_change_one():
    assert unpickle(pickle.dumps({"layers": [torch.nn.ReLU]})) == {"layers": [torch.nn.ReLU]}
    for data in (b"ctorch.nn\nReLU\n)R.", b"ctorch.nn\nReLU\n(N}Vextra\nI1\nstb."):
        with pytest.raises((TypeError, AttributeError)):
            unpickle(data)
    assert not hasattr(torch.nn.ReLU, "extra")


def train_against(opponent, **trust):
    A2C("MlpPolicy", make_vec_env(GAME, 2)).learn(10, SelfPlay({opponent: 1}, **trust))


def change_opponent(**trust):
    env = make_vec_env(GAME, 2, **trust)
    env.set_opponent("model.zip")
    env.vector_env.set_attr("illegal_reward", -2)


@pytest.mark.parametrize(
    "use",
    [
        lambda **trust: agents.make("model.zip", gym.make(GAME), **trust),
        lambda **trust: agents.make("mcts:model=model.zip,reward=outcome", gym.make(GAME), **trust),
        lambda **trust: started(GAME, opponent=["model.zip"], seat=1, **trust),
        lambda **trust: train_against("model.zip", **trust),
        change_opponent,
    ],
)
def test_trust_opens_a_users_own_class_for_that_call_alone(use):
    class OfAScript(FlattenExtractor):
        pass

    saved(policy_kwargs={"features_extractor_class": OfAScript})
    use(trust=True)
    with pytest.raises(ValueError, match="the class 'OfAScript'"):
        use()


def test_a_class_from_a_module_is_named_and_so_is_a_missing_one(monkeypatch):
    model = saved(policy_kwargs={"features_extractor_class": Importable})
    agents.make(model, gym.make(GAME))
    with pytest.raises(ValueError, match=r"test_trust\.Importable.*--trust"):
        export_onnx("model.zip", "model.onnx")
    monkeypatch.delattr(sys.modules[__name__], "Importable")
    with pytest.raises(ValueError, match=r"needs .*Importable', which can't be imported"):
        agents.make("model.zip", gym.make(GAME), trust=True)
    with pytest.raises(TypeError, match="trust"):
        agents.make("model.zip", gym.make(GAME), trust="no")


def test_a_sound_file_of_another_kind_is_called_what_it_is():
    model = saved()
    torch.save(model.policy.state_dict(), "net.pt")
    model.policy.save("policy.zip")
    os.link("model.zip", "renamed.v2")
    agents.make("renamed.v2", gym.make(GAME))
    rewrite({"policy.pth": None})
    kinds = {"net.pt": "PyTorch", "policy.zip": "PyTorch", "model.zip": "SBX"}
    for name, kind in kinds.items():
        for source in (name, f"mcts:model={name}"):
            with pytest.raises(ValueError, match=kind) as refusal:
                agents.make(source, gym.make("Grid2048-v0"))
            assert "damaged" not in str(refusal.value)


ALLOWED = [
    *sorted(unpickling._ALLOWED_NAMES | unpickling._STAND_INS.keys()),
    "stable_baselines3.common.running_mean_std.RunningMeanStd",
    "stable_baselines3.common.vec_env.VecNormalize",
    "gymnasium.spaces.Discrete",
    "torch.optim.Adam",
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("state", [b"(N}Vmarker\nI1\nst", b"}Vmarker\nI1\ns"])
def test_a_file_changes_nothing_that_it_may_name(state):
    for path in ALLOWED:
        module, _, name = path.rpartition(".")
        with suppress(TypeError, AttributeError):
            unpickle(f"c{module}\n{name}\n".encode() + state + b"b.")
        for named in (pkgutil.resolve_name(f"{module}:{name}"), unpickling._STAND_INS.get(path)):
            assert not hasattr(named, "marker"), path


def test_a_file_cannot_change_numpys_own_types():
    class Swapped:
        def __reduce__(self):
            return np.dtype, ("f8",), (3, ">", None, None, None, -1, -1, 0)

    torch.save(Swapped(), tensors := io.BytesIO())
    with torch.serialization.safe_globals([np.dtypes.Float64DType]):
        for opened in (
            unpickle(pickle.dumps(Swapped())),
            unpickling.unpickle_tensors(tensors.getvalue(), "cpu"),
        ):
            assert (opened.byteorder, np.dtype("f8").byteorder) == (">", "=")
        assert np.dtypes.Float64DType in torch.serialization.get_safe_globals()
