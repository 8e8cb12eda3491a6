"""The files that come with the package."""

import json

import pytest

from grid_envs import ENV_IDS, pretrained
from tests.driving import python

# It runs where PyTorch can't be imported. `evaluate` raises at an illegal move.
PLAY_EVERY_AGENT = """
import json, sys
sys.modules["torch"] = None
from grid_envs import pretrained
from grid_envs.evaluation import evaluate

results = {}
for env_id in pretrained.ids():
    is_2048 = "2048" in env_id
    how = {"max_steps": 400} if is_2048 else {"opponent": "random"}
    results[env_id] = [
        evaluate(env_id, agent, 8 if is_2048 else 40, optimum=False, **how)[
            "mean_score" if is_2048 else "points_rate"
        ]
        for agent in ("pretrained", "random")
    ]
print(json.dumps(results))
"""


def test_every_id_has_a_network_and_a_card_and_they_fit_in_ten_megabytes():
    files = [file for file in pretrained.FOLDER.iterdir() if file.suffix in (".onnx", ".json")]
    expected = {f"{env_id}{suffix}" for env_id in ENV_IDS for suffix in (".onnx", ".json")}
    assert {file.name for file in files} == expected
    assert sum(file.stat().st_size for file in files) <= 10_000_000


@pytest.mark.parametrize("env_id", pretrained.ids())
def test_a_card_is_complete(env_id):
    card = pretrained.card(env_id)
    assert card.keys() == pretrained.Card.__required_keys__
    assert card["env_id"] == env_id
    assert card["command"].startswith(f"grid-envs train {env_id}")
    assert card["version"] and card["seed"] >= 0
    assert card["steps"] > 0 and card["seconds"] > 0
    assert card["results"]
    for result in card["results"]:
        assert result.keys() == pretrained.Result.__required_keys__
        assert result["measure"]


def test_every_agent_plays_legally_without_pytorch_and_beats_random():
    process = python("-c", PLAY_EVERY_AGENT)
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    assert list(results) == pretrained.ids()
    for env_id, (trained, random) in results.items():
        assert trained > 1.3 * random, env_id
