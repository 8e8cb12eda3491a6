from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.sb3 import AfterstatePolicy, BoardCNN, NTuplePolicy, PerCellPolicy, make_vec_env
from grid_envs.sb3.models.exporting import export_onnx
from tests.driving import ROOT, legal_actions

RELEASED = ROOT / "tests/stored/format-1"
BLOCKERS_AND_UNDO = {"observation": "afterstates", "blockers": 1, "undo": True}
OURS = {
    "ntuple": (NTuplePolicy, {"tuples": [[0, 1, 2], [5, 6]]}, "Grid2048-v0", BLOCKERS_AND_UNDO),
    "net": (AfterstatePolicy, {"widths": [8]}, "Grid2048-v0", BLOCKERS_AND_UNDO),
    "cells": (PerCellPolicy, {"width": 8}, "Gomoku-v0", {"observation": "threats"}),
    "cnn": ("MlpPolicy", {"features_extractor_class": BoardCNN}, "Grid2048-v0", {"size": 3}),
}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def positions(env_id, count, **options):
    """Observations and masks a few random moves into new games."""
    env, rng = make_vec_env(env_id, count, seed=1000, **options), np.random.default_rng(0)
    env.reset()
    for _ in range(3):
        observations = env.step(legal_actions(env.action_masks(), rng))[0]
    return observations, env.action_masks()


def run(path, **inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    outputs = session.run(None, {name: each.astype(np.float32) for name, each in inputs.items()})
    return {output.name: each for output, each in zip(session.get_outputs(), outputs, strict=True)}


def assert_like_policy(outputs, policy, observations):
    with torch.no_grad():
        given = policy.obs_to_tensor(observations)[0]
        probabilities = policy.get_distribution(given).distribution.probs
        values = policy.predict_values(given)[:, 0]
    assert len(values) == 1 or values.std() > 1e-4
    np.testing.assert_allclose(torch.tensor(outputs["logits"]).softmax(1), probabilities, atol=1e-5)
    np.testing.assert_allclose(outputs["value"], values, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module", params=OURS)
def ours(request):
    policy, settings, env_id, options = OURS[request.param]
    env = make_vec_env(env_id, 8, seed=0, **options)
    model = MaskablePPO(policy, env, 0.01, 16, 64, 1, policy_kwargs=settings, seed=0).learn(256)
    return model, lambda count: positions(env_id, count, **options)


def test_onnx_gives_our_policies_outputs_on_new_boards_and_batch_sizes(ours):
    model, new = ours
    model.save("model.zip")
    export_onnx(Path("model.zip"), Path("model.onnx"))
    assert sorted(path.name for path in Path().glob("*model*")) == ["model.onnx", "model.zip"]
    assert b"site-packages" not in Path("model.onnx").read_bytes()
    for count in (1, 7):
        boards, _ = new(count)
        assert_like_policy(run("model.onnx", observation=boards), model.policy, boards)


class Greedy(torch.nn.Module):
    """The wrapper that SB3's own documentation exports."""

    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, observation):
        return self.policy(observation, deterministic=True)


@pytest.mark.filterwarnings("ignore:Constant folding")
def test_a_traced_policy_follows_its_input(ours):
    model, new = ours
    example, boards = (torch.tensor(new(count)[0]).float() for count in (1, 7))
    greedy = Greedy(model.policy)
    with torch.no_grad():
        expected = greedy(boards)
    torch.jit.save(torch.jit.trace(greedy, example), "traced.pt")
    torch.testing.assert_close(torch.jit.load("traced.pt")(boards), expected)

    axes = {"x": {0: "batch"}}
    torch.onnx.export(greedy, example, "a.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False)
    _, values, _ = run("a.onnx", x=boards.numpy()).values()
    np.testing.assert_allclose(values, expected[1], rtol=1e-4, atol=1e-5)


def test_a_stock_model_is_exported_with_its_statistics_and_masks():
    options = {"size": 3, "observation": "exponents", "mask_in_observation": True}
    env = VecNormalize(make_vec_env("Grid2048-v0", 4, seed=0, **options), norm_reward=False)
    model = PPO("MultiInputPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(64)
    export_onnx(model, "model.onnx")
    observations, _ = positions("Grid2048-v0", 5, **options)
    outputs = run("model.onnx", **observations)
    assert_like_policy(outputs, model.policy, env.normalize_obs(observations))


def test_q_values_are_logits_and_ars_has_no_value():
    env, (boards, _) = make_vec_env("TicTacToe-v0", 1), positions("TicTacToe-v0", 5)
    model = QRDQN("MlpPolicy", env, buffer_size=1, policy_kwargs={"n_quantiles": 3}, seed=0)
    export_onnx(model, "q.onnx")
    outputs = run("q.onnx", observation=boards)
    assert np.array_equal(outputs["logits"].argmax(1), model.predict(boards, deterministic=True)[0])
    assert np.array_equal(outputs["value"], outputs["logits"].max(1))

    model = ARS("LinearPolicy", env, zero_policy=False, seed=0)
    export_onnx(model, "ars.onnx")
    (logits,) = run("ars.onnx", observation=boards).values()
    assert np.array_equal(logits.argmax(1), model.predict(boards)[0])


def test_a_released_run_folder_is_exported():
    export_onnx(RELEASED / "mlp", Path("deep/model.onnx"), opset=21)
    written = onnx.load("deep/model.onnx")
    assert [each.version for each in written.opset_import if not each.domain] == [21]
    assert '"Grid2048-v0"' in written.metadata_props[0].value
    boards, _ = positions("Grid2048-v0", 4, size=2)
    policy = MaskablePPO.load(RELEASED / "mlp/model.zip").policy
    assert_like_policy(run("deep/model.onnx", observation=boards), policy, boards)


def test_a_failed_export_says_why_and_leaves_the_old_file():
    old = Path("old.onnx")
    old.write_text("old")
    with pytest.raises(ValueError, match="recurrent"):
        export_onnx(RecurrentPPO("MlpLstmPolicy", make_vec_env("TicTacToe-v0", 1)), old)
    with pytest.raises(ValueError, match="no SB3 model"):
        export_onnx(RELEASED / "td", old)
    with pytest.raises(FileNotFoundError, match="missing"):
        export_onnx(Path("nothing.zip"), old)
    with pytest.raises(ValueError, match=r"\.onnx"):
        export_onnx(RELEASED / "mlp", Path("model.zip"))
    with pytest.raises(ValueError, match="opset must be"):
        export_onnx(RELEASED / "mlp", old, opset=11)
    with (
        mock.patch("torch.onnx.export", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        export_onnx(RELEASED / "mlp", old)
    assert list(Path().glob("*.onnx*")) == [old] and old.read_text() == "old"


def test_a_squeeze_keeps_the_axis_of_a_batch_of_one_and_the_model_keeps_its_mode():
    class Squeezing(FlattenExtractor):
        def forward(self, observations):
            return super().forward(observations)[:, :, None].squeeze()

    settings = {"features_extractor_class": Squeezing, "net_arch": []}
    model = PPO("MlpPolicy", make_vec_env("TicTacToe-v0"), policy_kwargs=settings)
    export_onnx(model, "model.onnx")
    assert all(part.training for part in model.policy.modules())
    outputs = run("model.onnx", observation=positions("TicTacToe-v0", 1)[0])
    assert (outputs["logits"].shape, outputs["value"].shape) == ((1, 9), (1,))
