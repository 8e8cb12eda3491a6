import csv
import json
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from grid_envs import agents, records
from grid_envs.cli import app
from grid_envs.evaluation import evaluate, tournament
from grid_envs.evaluation.ranking import round_robin
from tests.driving import command, started
from tests.evaluation.samples import CORRIDOR, POKER, first_legal, folds_the_lowest, last_legal


def test_a_ladder_is_ranked_and_repeats():
    result = tournament("TicTacToe-v0", ["random", "greedy", "perfect", "random"], 200)
    elo, (low, high) = result["elo"], result["elo_interval"]["random #2"]
    assert elo["random"] == 0 and low < 0 < high < result["elo_interval"]["greedy"][0]
    assert result["scores"]["perfect"]["greedy"] >= 0.5 and result["games"] == 6 * 200
    assert result["scores"]["random"]["greedy"] == pytest.approx(
        1 - result["scores"]["greedy"]["random"]
    )
    assert result["elo_difference"]["random #2"]["random"] == [low, high]
    assert result["elo_difference"]["random"]["random #2"] == [-high, -low]
    assert result["elo_difference"]["perfect"]["random #2"][0] > 0
    assert json.loads(json.dumps(result)) == result and "Elo" in str(result)
    assert tournament("TicTacToe-v0", ["random", "greedy", "perfect", "random"], 200)["elo"] == elo


def test_each_opening_is_played_from_every_seat_and_recorded():
    entrants = {"a": "greedy", "b": "random", "c": "random"}
    result = tournament("MultiTicTacToe-v0", entrants, 11, options={"opening": 3}, record="games")
    games = [records.load(file) for file in sorted(Path("games").iterdir())]
    seatings = Counter(
        (tuple(game.actions[:3]), seat, name)
        for game in games
        for seat, name in enumerate(game.players)
    )
    assert result["games"] == len(games) == 12 and len(seatings) == 4 * 3 * 3
    wins = Counter(game.players[game.winner] for game in games if game.winner >= 0)
    assert result["scores"]["a"]["b"] == pytest.approx((1 + (wins["a"] - wins["b"]) / 12) / 2)


def test_single_players_are_compared_seed_by_seed():
    result = tournament("Grid2048-v0", ["random", "greedy"], 30, 7)
    random, greedy = (evaluate("Grid2048-v0", name, 30, 7).games for name in result["agents"])
    points = [
        (1 + (b["score"] > a["score"]) - (b["score"] < a["score"])) / 2
        for a, b in zip(random, greedy, strict=True)
    ]
    assert result["scores"]["greedy"]["random"] == pytest.approx(sum(points) / 30)
    assert result["elo"]["greedy"] > 0


@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "MultiTicTacToe-v0", "Grid2048-v0"])
def test_an_agent_that_always_raises_gets_no_rating(env_id):
    def broken(observations, masks):
        raise KeyError("oops")

    with pytest.warns(UserWarning, match="broken forfeited 6 games, first by KeyError: 'oops'"):
        result = tournament(env_id, [broken, "random"], 6)
    assert result["forfeits"] == {"random": 0, "broken": 6} and "forfeits" in str(result)
    assert result["elo"] == {} and result["scores"]["broken"]["random"] == 0
    with pytest.warns(UserWarning, match="broken forfeited"):
        result = tournament(env_id, [broken, "random", "random", "greedy"], 30)
    assert list(result["elo"]) == list(result["seconds_per_move"]) == result["agents"][1:]
    assert result["elo"]["random"] == 0 < result["elo"]["greedy"] and "none" in str(result)


@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "MultiTicTacToe-v0", "Grid2048-v0"])
def test_each_game_can_be_played_again_from_its_seeds(env_id):
    result, other = (tournament(env_id, ["random", "greedy"], 4, seed) for seed in (1, 2))
    assert not {game["seed"] for game in result.games} & {game["seed"] for game in other.games}
    assert len(result.games) == result["games"]
    for game in result.games:
        env = started(env_id, game["seed"], **({} if "score" in game else {"opponent": None}))
        if "opening" in game:
            env.reset(seed=game["seed"], options={"moves": game["opening"]})
        seated = zip(game["players"], game["agent_seeds"], strict=True)
        players = [agents.make(name, env, seed) for name, seed in seated]
        for step in range(game["steps"]):
            seat = (len(game.get("opening", ())) + step) % len(players)
            *_, ended, _, info = env.step(players[seat].act(env))
        outcome = "score" if "score" in game else "winner"
        assert ended and info[outcome] == game[outcome]


@pytest.mark.parametrize(
    ("env_id", "least"), [("TicTacToe-v0", 15), ("ConnectFour-v0", 40), ("MultiTicTacToe-v0", 25)]
)
def test_by_default_openings_vary_and_each_is_played_from_every_seat(env_id, least):
    result = tournament(env_id, {"a": first_legal, "b": last_legal, "c": first_legal}, 120)
    by_seed = {}
    for game in result.games:
        by_seed.setdefault(game["seed"], []).append(game)
    for games in by_seed.values():
        assert len({tuple(game["opening"]) for game in games}) == 1
        assert len({game["players"][0] for game in games}) == len(games) > 1
    assert len({tuple(game["opening"]) for game in result.games}) >= least
    assert {len(game["opening"]) for game in result.games} == {result["opening"]}
    assert not result["exact"] and result["elo_interval"]["b"]


@pytest.mark.parametrize(("size", "winner"), [(3, -1), ((3, 4), 0)])
def test_default_openings_keep_a_solved_boards_value(size, winner):
    result = tournament("TicTacToe-v0", ["perfect", "perfect"], 200, options={"size": size})
    assert {game["winner"] for game in result.games} == {winner} and result["opening"] >= 2


@pytest.mark.parametrize("players", [1, 2, 3])
@pytest.mark.parametrize(("length", "opening"), [(1, 0), (2, 1), (30, 7)])
def test_a_default_opening_leaves_the_agents_most_of_a_game(players, length, opening):
    options = {"players": players, "length": length}
    result = tournament(CORRIDOR, ["random", last_legal], 12, options=options)
    assert result["opening"] == opening and all(game["steps"] for game in result.games)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [(POKER, {}), ("TicTacToe-v0", {"opening": 0}), ("TicTacToe-v0", {"starts": [{"moves": [4]}]})],
)
def test_chance_or_an_option_takes_the_place_of_the_default_openings(env_id, options):
    result = tournament(env_id, ["random", "random"], 4, options=options)
    assert result["opening"] == 0 and "opening" not in result.games[0]


def test_a_tournament_in_which_nothing_is_random_is_exact():
    with pytest.warns(UserWarning, match="only 2 of 50 games were distinct.* exact for this start"):
        result = tournament("TicTacToe-v0", [first_legal, last_legal], 50, options={"opening": 0})
    assert result["exact"] and "exact for this start" in " ".join(str(result).split())
    assert (
        result["elo_interval"] == result["mean_return_interval"] == dict.fromkeys(result["agents"])
    )


def test_the_agent_that_earns_more_is_rated_higher_though_it_wins_no_more_often():
    result = tournament(POKER, {"bets": last_legal, "folds": folds_the_lowest}, 4000)
    assert result["scores"]["folds"]["bets"] == pytest.approx(0.5, abs=0.03)
    low, high = result["elo_interval"]["folds"]
    assert 0 < low < 400 * math.log10(3 / 2) < high  # It wins 3 chips for every 2 that it loses.
    low, high = result["mean_return_interval"]["folds"]
    assert 0.2 < low < 1 / 3 < high and "mean return" in str(result)
    assert result["mean_return"]["bets"] == -result["mean_return"]["folds"]


def test_a_forfeit_is_no_cheap_fold():
    def quits_with_the_lowest(observations, masks):
        return np.where(observations[:, 0] > 1, 1, -1)

    with pytest.warns(UserWarning, match="forfeited"):
        result = tournament(POKER, {"bets": last_legal, "quits": quits_with_the_lowest}, 1000)
    low, high = result["elo_interval"]["quits"]
    assert low < 0 < high and result["mean_return"]["quits"] == pytest.approx(0, abs=0.15)


def test_the_csv_has_every_pairing(capsys):
    flags = ["tournament", "TicTacToe-v0", "--games", "2", "--csv", *["--agent", "random"] * 8]
    app.app(flags, standalone_mode=False)
    result = tournament("TicTacToe-v0", ["random"] * 8, 2)
    for text in (result.csv(), capsys.readouterr().out):
        header, *rows = csv.reader(text.splitlines())
        assert header[2:10] == [f"v {place}" for place in range(1, 9)]
        assert sum(cell.endswith("%") for row in rows for cell in row) == 8 * 7


def test_names_and_errors_stay_text():
    def fails(observations, masks):
        raise ValueError("\x1b[31m")

    with pytest.warns(UserWarning, match="forfeited") as said:
        result = tournament("TicTacToe-v0", {"A\x1b[2J": fails, "B": "random"}, 2)
    texts = [str(result), result.csv(), result.markdown(), *(str(each.message) for each in said)]
    assert "\x1b" not in "".join(texts)


def test_stopped_games_give_no_rating():
    with pytest.warns(UserWarning, match="4 of 4 games were stopped"):
        result = tournament("TicTacToe-v0", ["random", "greedy"], 4, max_steps=2)
    assert result["elo"] == result["scores"]["random"] == {} and "none" in str(result)


def test_an_illegal_answer_gets_no_second_try():
    def slips_in_a_crowd(observations, masks):
        answers = masks.argmax(1)
        answers[3:4] = -1
        return answers

    with pytest.warns(UserWarning, match="forfeited 1 games"):
        result = tournament("Grid2048-v0", [slips_in_a_crowd, "random"], 4)
    assert [game["forfeit"] for game in result.games[:4]] == [None, None, None, 0]


def test_an_interruption_keeps_the_games_that_had_ended():
    def tires(observations, masks):
        if masks.sum(1).min() == 1:
            raise KeyboardInterrupt
        return masks.argmax(1)

    with pytest.raises(KeyboardInterrupt):
        tournament("TicTacToe-v0", [tires, "random"], 40, record="games")
    winners = [records.load(file).winner for file in Path("games").iterdir()]
    assert 20 < len(winners) < 40 and None not in winners


def test_the_limit_counts_the_games_that_are_played(monkeypatch):
    monkeypatch.setattr(round_robin, "MAX_GAMES", 20)
    assert tournament("Grid2048-v0", ["random"] * 10, 2)["games"] == 20
    with pytest.raises(ValueError, match="has 30 games"):
        tournament("TicTacToe-v0", ["random"] * 6, 1)


def test_only_the_games_in_which_an_agent_fails_are_forfeited():
    def fears_the_centre(observations, masks):
        if observations[:, 1, 1, 1].any():
            raise RuntimeError("the centre is lost")
        return masks.argmax(1)

    with pytest.warns(UserWarning, match="the centre is lost"):
        result = tournament(
            "TicTacToe-v0", [fears_the_centre, "random"], 40, options={"opening": 0}, record="games"
        )
    games = [records.load(file) for file in Path("games").iterdir()]
    cut = [game for game in games if not game.scenes()[-1].terminated]
    assert 0 < len(cut) == result["forfeits"]["fears_the_centre"] < 40
    assert all(game.actions[-1] == 4 and game.players[game.winner] == "random" for game in cut)


def test_a_brain_that_hangs_forfeits_and_the_tournament_goes_on():
    Path("brain.py").write_text("import time\ninput()\nprint('OK', flush=True)\ntime.sleep(60)")
    env = started("Gomoku-v0")
    with (
        agents.make(f"gomocup:{sys.executable} brain.py", env, timeout=0.3) as brain,
        pytest.warns(UserWarning, match="did not answer"),
    ):
        result = tournament("Gomoku-v0", {"brain": brain, "a": "greedy", "b": "random"}, 2)
    assert result["forfeits"]["brain"] == 4 and result["scores"]["a"]["b"] == 1


@pytest.mark.parametrize(
    ("entrants", "settings", "words"),
    [
        (["random"], {}, "2 to 100 agents"),
        ("random", {}, "must be a list"),
        (["random", "clever"], {}, "unknown agent"),
        (["random"] * 2, {"options": {"seat": 0}}, "leave out the option seat"),
        (["random"] * 90, {"games": 1000}, "over the limit"),
    ],
)
def test_a_bad_tournament_is_explained(entrants, settings, words):
    with pytest.raises((TypeError, ValueError), match=words):
        tournament("TicTacToe-v0", entrants, **settings)


def test_the_command():
    flags = "--agent random --agent greedy --games 4 --record games --json"
    shown = json.loads(command("tournament", "TicTacToe-v0", *flags.split()).stdout)
    assert shown["elo"] == tournament("TicTacToe-v0", ["random", "greedy"], 4)["elo"]
    assert len(list(Path("games").iterdir())) == 4


@pytest.mark.parametrize(("other_run", "is_short"), [("runs/a", True), ("runs/b", False)])
def test_the_table_shortens_only_the_checkpoints_of_one_run(other_run, is_short):
    names = ["runs/a/checkpoints/100", f"{other_run}/checkpoints/200"]
    players = [lambda _, masks: masks.argmax(1), lambda _, masks: masks.argmax(1)]
    for player, name in zip(players, names, strict=True):
        player.__name__ = name
    result = tournament("TicTacToe-v0", [*players, "random"], 2)
    assert "checkpoints/200" in str(result) and ("runs/" not in str(result)) == is_short
    assert all(name in result.csv() for name in names)
