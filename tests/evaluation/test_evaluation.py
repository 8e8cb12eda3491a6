import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from grid_envs import OpponentError, agents, records, runs
from grid_envs.cli import app
from grid_envs.evaluation import Evaluation, batch_runner, evaluate
from grid_envs.ui import watch
from tests.driving import started
from tests.evaluation.samples import POKER, first_legal, folds_the_lowest, last_legal


def test_it_plays_exactly_the_seeded_episodes_to_their_ends(monkeypatch):
    monkeypatch.setattr(batch_runner, "BATCH", 7)
    scores = []
    for seed in range(1_000_000_000, 1_000_000_020):
        env = started("Grid2048-v0", seed)
        while not (step := env.step(env.action_masks().argmax()))[2]:
            pass
        scores.append(step[4]["score"])
    options = {"reward": "survival", "shaping": {"empty": 9}}
    result = evaluate("Grid2048-v0", first_legal, 20, 100, options=options)
    assert (result["mean_score"], result["max_score"]) == (np.mean(scores), max(scores))
    assert json.loads(json.dumps(result)) == result and "mean score" in str(result)


def test_neighbouring_seeds_share_no_game():
    results = [evaluate("Grid2048-v0", "random", 30, seed) for seed in (0, 1, 2, 10**12, 2**70)]
    assert len({game["seed"] for result in results for game in result.games}) == 150
    scores = [{(game["score"], game["steps"]) for game in result.games} for result in results]
    assert len(set.union(*scores)) > 140


def test_results_show_the_game_that_was_played():
    result = evaluate("TicTacToe-v0", "random", 4, options={"size": 5})
    assert (result["rules"]["size"], result["rules"]["k"]) == ([5, 5], 3)
    assert "TicTacToe-v0 (size=5) against random" in str(result)


def test_an_interruption_keeps_the_games_that_had_ended():
    going = []

    def tires(observations, masks):
        going.append(len(masks))
        if len(masks) < 10:
            raise KeyboardInterrupt
        return masks.argmax(1)

    evaluate("Grid2048-v0", first_legal, 20, record="whole")
    with pytest.raises(KeyboardInterrupt):
        evaluate("Grid2048-v0", tires, 20, record="cut")
    kept = list(Path("cut").iterdir())
    assert len(kept) == 20 - going[-1]
    assert all(
        records.load(file).actions == records.load("whole" / Path(file.name)).actions
        for file in kept
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--record taken.png/games", "can't write in"),
        ("--record games --plot taken.png/chart.svg", "is not a folder"),
        ("--record games --plot chart.gif", "must end in"),
        ("--record games --plot taken.png --agent taken.png", "would overwrite"),
    ],
)
def test_a_bad_output_is_refused_before_any_game(flags, words):
    Path("taken.png").touch()
    with pytest.raises((OSError, ValueError), match=words):
        app.app(f"evaluate Grid2048-v0 --agent random {flags}".split(), standalone_mode=False)
    assert not Path("games").exists()


def test_seats_take_turns_and_outcomes_add_up():
    result = evaluate("MultiTicTacToe-v0", "greedy", 100, opponent=["random", "greedy"])
    assert [seat["episodes"] for seat in result["seats"]] == [34, 33, 33]
    assert result["wins"] + result["draws"] + result["losses"] == 100
    assert result["wins"] == sum(seat["wins"] for seat in result["seats"])


def test_draws_count_half_and_returns_are_the_rules_rewards():
    result = evaluate("TicTacToe-v0", "random", 100, options={"reward": {"win": 7}})
    for part in (result, *result["seats"]):
        assert part["points_rate"] == (part["wins"] + part["draws"] / 2) / part["episodes"]
        assert part["mean_return"] == (part["wins"] - part["losses"]) / part["episodes"]
    assert result["draws"] and result["measure"] == "points_rate"


def test_stakes_show_in_the_mean_return():
    result = evaluate(POKER, folds_the_lowest, 4000, opponent=last_legal)
    low, high = result["mean_return_interval"]
    assert 0.25 < low < 1 / 3 < high < 0.42 and "mean return" in str(result)
    assert {game["return"] for game in result.games} == {-2, -1, 2}


def test_stopped_games_are_counted_and_warned_of():
    with pytest.warns(UserWarning, match="3 of 3 games were stopped"):
        assert evaluate("Grid2048-v0", "random", 3, max_steps=5)["mean_steps"] == 5


def test_solved_boards_grade_the_moves():
    perfect, random = (
        evaluate("TicTacToe-v0", who, 200, opponent="perfect") for who in ("perfect", "random")
    )
    assert (perfect["share_of_optimum"], perfect["share_of_moves_losing_value"]) == (1, 0)
    assert random["share_of_optimum"] == random["draw_rate"] < 0.3
    assert random["share_of_moves_losing_value"] > 0.2


def test_an_illegal_answer_is_an_error():
    with pytest.raises(OpponentError, match="the agent chose illegal action 0"):
        evaluate("TicTacToe-v0", lambda _, masks: np.zeros(len(masks), int), 4)


def test_results_fit_json_whatever_the_options_hold():
    result = evaluate("Grid2048-v0", "random", 2, options={"shaping": {"empty": np.float32(1)}})
    assert json.loads(json.dumps(result))["env_options"] == {"shaping": {"empty": 1}}


def test_games_stopped_early_are_no_draws():
    with pytest.warns(UserWarning, match="6 of 6 games were stopped"):
        result = evaluate("Gomoku-v0", "greedy", 6, opponent="greedy", max_steps=3)
    for part in (result, *result["seats"]):
        assert (part["wins"], part["draws"], part["losses"], part["draw_rate"]) == (0, 0, 0, 0)
    assert [game["winner"] for game in result.games] == [None] * 6
    assert "stopped before the end" in str(result)
    with pytest.warns(UserWarning, match="stopped"):
        assert evaluate("TicTacToe-v0", "perfect", 4, max_steps=1)["share_of_optimum"] == 0


@pytest.mark.parametrize(
    ("env_id", "agent", "options"),
    [
        ("Grid2048-v0", "random", {"undo": True}),
        ("Grid2048Hard-v0", "greedy", {}),
        ("TicTacToe-v0", "random", {}),
        ("TicTacToe-v0", "perfect", {"opponent": "perfect", "opening": 1}),
        ("MultiTicTacToe-v0", "greedy", {"opponent": ["greedy", first_legal]}),
        ("Gomoku-v0", "greedy", {"opponent": "greedy", "opening": 2}),
    ],
)
def test_evaluate_watch_and_a_users_loop_play_the_same_games(env_id, agent, options, monkeypatch):
    monkeypatch.setattr(batch_runner, "BATCH", 2)
    result = evaluate(env_id, agent, 7, 50, options=options, record="games")
    files = sorted(Path("games").iterdir())
    assert [game["seed"] for game in result.games] == list(range(500_000_000, 500_000_007))
    for game, file in zip(result.games, files, strict=True):
        seat = {"seat": game["seat"]} if "seat" in game else {}
        env = started(env_id, game["seed"], **options | seat)
        player, steps, done = agents.make(agent, env, seed=game["seed"]), 0, False
        while not done:
            _, reward, done, _, info = env.step(player.act(env))
            steps += 1
        told = {key: info[key] for key in ("score", "seat", "winner") if key in info}
        returned = {"return": reward} if seat else {}
        assert game == {"seed": game["seed"], "steps": steps} | told | returned
        recorded = records.load(file)
        assert (recorded.scenes()[-1].board == env.board).all()
        for how in (seat | {"options": options}, {"options": options | seat}):
            watched = watch(env_id, agent, game["seed"], every_frame=False, **how)
            assert (watched.actions, watched.players) == (recorded.actions, recorded.players)


def test_games_are_an_attribute_and_the_typical_one_is_the_median():
    result = pickle.loads(pickle.dumps(evaluate("Grid2048-v0", "random", 9)))
    assert "games" not in result and "illegal_rate" not in result
    assert result.typical_game()["score"] == result["median_score"]


def test_the_evaluation_of_a_stored_run_prints_but_lists_no_games():
    stored = Evaluation(runs.read_run(Path(__file__).parents[1] / "stored/run-1").evaluation)
    assert "mean score" in str(stored)
    with pytest.raises(AttributeError, match="don't list their games"):
        stored.typical_game()


def test_records_count_on_from_those_in_the_folder():
    for _ in range(2):
        evaluate("TicTacToe-v0", "random", 3, record="games")
    files = sorted(Path("games").iterdir())
    assert [file.name for file in files] == [f"episode-00000{j}.json" for j in range(6)]
    assert records.load(files[1]) == records.load(files[4]) != records.load(files[0])


@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "MultiTicTacToe-v0"])
@pytest.mark.parametrize("bad", ["taken", -1, 999, None, "b2", 1.0, True])
def test_an_illegal_answer_can_forfeit(env_id, bad):
    def slips_in_its_first_game(observations, masks):
        answers = masks.argmax(1).tolist()
        if len(masks) == 4:
            answers[0] = int(masks[0].argmin()) if bad == "taken" else bad
        return answers

    options = {"illegal": "end", "seat": 1}
    result = evaluate(env_id, slips_in_its_first_game, 4, options=options, record="games")
    winner = 0 if env_id == "TicTacToe-v0" else None
    loss = {"winner": winner, "return": -1 if env_id == "TicTacToe-v0" else -0.5, "forfeit": True}
    assert result.games[0] == {"seed": 0, "steps": 1, "seat": 1} | loss
    assert (result["illegal_rate"], result["unfinished"]) == (0.25, 0)
    assert result["losses"] == sum(game["winner"] not in (1, -1) for game in result.games)
    recorded = records.load("games/episode-000000.json")
    assert (recorded.winner, recorded.forfeit) == (winner, bad == "taken")


def test_a_forfeit_at_2048_keeps_its_score():
    result = evaluate(
        "Grid2048-v0", lambda _, m: np.zeros(len(m), int), 9, options={"illegal": "end"}
    )
    assert result["illegal_rate"] == 1 and result["max_score"] > 0 and "forfeited" in str(result)


def test_what_cannot_be_evaluated_is_explained():
    with pytest.raises(TypeError, match="has one player"):
        evaluate("Grid2048-v0", "random", opponent="greedy")
    with pytest.raises(ValueError, match="needs an opponent"):
        evaluate("TicTacToe-v0", "random", opponent=None)
    with pytest.raises(OpponentError, match="must answer for each of 2 games"):
        evaluate("Grid2048-v0", lambda *_: [0], 2, options={"illegal": "end"})


def test_a_name_stays_text_in_every_table():
    def agent(observations, masks):
        return masks.argmax(1)

    agent.__name__ = "<b>[red]x\x1b[2J"
    result = evaluate("Grid2048-v0", agent, 2)
    assert "<b>[red]x?[2J" in str(result) and "&lt;b&gt;[red]x?[2J" in result._repr_html_()


def test_a_reward_function_never_sees_a_game_that_was_forfeited_without_an_action():
    seen = set()

    def reward(before, actions, after, info):
        seen.update(actions.tolist())
        return np.zeros(len(actions))

    def first_answer_is_no_action(observations, masks):
        actions = masks.argmax(1)
        if not seen:
            actions[0] = 99
        return actions

    options = {"illegal": "end", "reward": reward}
    result = evaluate("TicTacToe-v0", first_answer_is_no_action, 4, options=options)
    assert result["illegal_rate"] > 0
    assert min(seen) >= 0
