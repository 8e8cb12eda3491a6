import gymnasium as gym
import numpy as np
import pytest

import grid_envs
from grid_envs import agents
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.options import Options
from grid_envs.core.validation import hidden
from grid_envs.core.validation.random_games import frozen_rules_of
from grid_envs.inarow.game import InARow
from grid_envs.planning import Simulator, analyse, search
from grid_envs.registry import family_of
from tests.driving import started
from tests.games.hiding import Secretive
from tests.games.samples import SAMPLE_IDS, Nim

HIDDEN = {
    "a dark board": {"unseen": "the opponent's marks"},
    "a dark board with chance": {"unseen": "the opponent's marks", "draws": 0},
    "mines": {"unseen": "the cards", "deals": 2},
    "a whole shuffled pack": {"unseen": "the cards", "deals": 6},
    "the opponent's card": {"unseen": "card 0", "deals": 2},
    "a card that is drawn late": {"unseen": "the cards", "draws": 5},
}
OPEN = {
    "plain": {},
    "open cards": {"deals": 6},
    "cards that are drawn": {"draws": 0},
    "blank at the end": {"unseen": "an ended board"},
    "blank between a move and chance": {"unseen": "what waits for chance", "draws": 0},
    "no observation during the deal": {
        "unseen": "nothing, but it needs the whole deal",
        "deals": 3,
    },
}


@pytest.mark.parametrize("kind", HIDDEN | OPEN)
def test_the_trial_tells_what_is_hidden(kind):
    assert hidden.is_hidden(Secretive(**(HIDDEN | OPEN)[kind])) == (kind in HIDDEN)


@pytest.mark.parametrize("env_id", [*SAMPLE_IDS, "TicTacToe-v0", "ConnectFour-v0", "Othello-v0"])
def test_an_honest_game_passes_the_trial(env_id):
    game = make_options(env_id).game
    assert not hidden.is_hidden(game) and hidden.find_evidence(frozen_rules_of(game)) is None


def test_a_game_is_tried_once_and_only_when_a_tool_asks():
    options, before = {"unseen": "card 0", "deals": 3}, hidden.find_evidence.cache_info().misses
    started("Secretive-v0", **options)
    assert hidden.find_evidence.cache_info().misses == before
    for _ in range(2):
        assert hidden.is_hidden(make_options("Secretive-v0", **options).game)
    assert hidden.find_evidence.cache_info().misses == before + 1


def uniform(observations, masks):
    return np.zeros(masks.shape), np.zeros(len(masks))


def test_all_that_reads_the_whole_board_is_refused_and_the_rest_plays():
    options = HIDDEN["mines"]
    env, sim = started("Secretive-v0", **options), Simulator("Secretive-v0", **options)
    kept = agents.make("mcts", started("Secretive-v0", deals=2))
    for what, use in [
        ("greedy", lambda: agents.make("greedy", env)),
        ("greedy", lambda: gym.make("Secretive-v0", opponent="greedy", **options)),
        ("mcts", lambda: agents.make("mcts", env, model=uniform)),
        ("mcts", lambda: env.set_opponent("mcts")),
        ("mcts", lambda: kept.act(env)),
        ("search", lambda: search(sim, sim.initial(1), None, 4)),
        ("analyse", lambda: analyse(env, "random")),
    ]:
        with pytest.raises(ValueError, match=f"^{what} .*hidden.*outcomes . and .*HIDDEN = False"):
            use()
    for fair in ("random", uniform):
        assert env.action_masks()[agents.make(fair, env).act(env)]


def test_a_game_has_the_last_word():
    assert not hidden.is_hidden(type("Mine", (Secretive,), {"HIDDEN": False})(**HIDDEN["mines"]))
    grid_envs.register("Mine-v0", type("Mine", (Nim,), {"HIDDEN": True}))
    with pytest.raises(ValueError, match="it sets HIDDEN = True"):
        hidden.refuse_if_hidden(make_options("Mine-v0").game, "mcts")
    with pytest.raises(TypeError, match=r"Mine\.HIDDEN"):
        hidden.is_hidden(type("Mine", (Nim,), {"HIDDEN": "no"})())


@pytest.mark.parametrize(
    ("options", "words"),
    [({}, "Every seat observes all"), (HIDDEN["mines"], "It has hidden information, since the")],
)
def test_check_reports_the_answer(options, words, capsys):
    grid_envs.check("Secretive-v0", 1, **options)
    assert words in capsys.readouterr().out


def test_an_inherited_summary_of_the_board_hides_nothing():
    class Variant(InARow):
        pass

    assert not hidden.is_hidden(Options.parse(family_of(Variant), {"observation": "threats"}).game)
