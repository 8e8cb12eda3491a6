"""A mistake in a user's rules gets an error that names the method, and stale code never runs."""

import random
import runpy
import textwrap
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, OVER, Game, RulesError
from grid_envs.planning import Simulator
from tests.driving import ROOT, python, started
from tests.games.samples import Nim

FAULTS = {  # Each strikes in the second move, and this method is to blame.
    "writes past the board": "play",
    "writes past it in a helper": "play",
    "writes past it by flat": "play",
    "raises": "play",
    "divides by zero": "play",
    "gives seat 2": "play",
    "gives seat -1": "play",
    "gives NaN": "play",
    "writes past the mask": "legal",
    "has no move": "legal",
    "has no odds": "odds",
    "has negative odds": "odds",
    "gives chance twice": "resolve",
    "writes past the observation": "observe",
    "rates NaN": "potential|SHAPING",
}
FAULT_NAMES = ("", *FAULTS)


@numba.njit
def put(board, place):
    board[place] = 1


@dataclass(frozen=True)
class Faulty(Game):
    """One class for all the faults, so that it is compiled once."""

    fault: str = ""
    SHAPING = ("potential",)

    @property
    def fault_index(self):
        """A float is data to compiled code, so another fault isn't even linked again."""
        return float(FAULT_NAMES.index(self.fault))

    def has(self, board, name):
        return board[0] == 2 and FAULT_NAMES[int(self.fault_index)] == name

    def start(self):
        return np.zeros(2, np.int64)

    def action_count(self):
        return 2

    def chance_count(self):
        return 2

    def legal(self, board, seat, mask):
        mask[2 * self.has(board, "writes past the mask")] = not self.has(board, "has no move")

    def play(self, board, seat, action, rewards):
        board[0] += 1
        board[1 + self.has(board, "writes past the board")] = 1
        put(board, 1 + self.has(board, "writes past it in a helper"))
        board.flat[1 + self.has(board, "writes past it by flat")] = 1
        if self.has(board, "raises"):
            raise KeyError("my own words")
        rewards[0] = 1 // (1 - int(self.has(board, "divides by zero")))
        rewards[1] = np.nan if self.has(board, "gives NaN") else 0
        if self.has(board, "gives seat 2") or self.has(board, "gives seat -1"):
            return 2 if self.has(board, "gives seat 2") else -1
        return OVER if board[0] == 4 else CHANCE

    def odds(self, board, seat, odds):
        odds[0] = 0 if self.has(board, "has no odds") else 2
        odds[1] = -1 if self.has(board, "has negative odds") else 0

    def resolve(self, board, seat, outcome, rewards):
        return CHANCE if self.has(board, "gives chance twice") else 1 - seat

    def observe(self, board, seat, out):
        out[4 * self.has(board, "writes past the observation")] = board[0]

    def potential(self, board, seat):
        return np.nan if self.has(board, "rates NaN") else 0.0


def registered(game, **options):
    grid_envs.register("Mistaken-v0", game, **options)
    return "Mistaken-v0"


def nim_with(**members):
    return registered(type("Mine", (Nim,), members))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_names_its_method_and_changes_nothing(fault):
    env_id = registered(Faulty, fault=fault, opponent=None, shaping={"potential": 1})
    envs = gym.make_vec(env_id, 3)
    envs.reset(seed=0)
    for env, action in (started(env_id), 0), (envs, np.zeros(3, int)):
        env.step(action)
        before = env.get_state()
        with pytest.raises(RulesError, match=rf"\b({FAULTS[fault]})\b"):
            env.step(action)
        assert (env.board == [1, 1]).all() and env.get_state() == before
    with pytest.raises(RulesError, match=rf"^Faulty\.({FAULTS[fault]})\b"):
        grid_envs.check(env_id)


def test_the_simulator_names_the_method_too():
    sim = Simulator(registered(Faulty, fault="raises"))
    with pytest.raises(RulesError, match=r"Faulty\.play raised KeyError.*my own words"):
        sim.step(sim.from_boards([[1, 1]]), [0])


def test_check_shows_the_line_even_in_a_compiled_helper():
    with pytest.raises(RulesError, match=r"IndexError.*actions so far: \[0, 0\]") as caught:
        grid_envs.check(registered(Faulty, fault="writes past it in a helper"))
    assert str(caught.traceback[-1].statement).strip() == "board[place] = 1"
    assert hasattr(put, "py_func")
    grid_envs.check(registered(Faulty))


def test_rules_that_do_not_compile_are_named_but_check_plays_them_first():
    seen = []

    def legal(self, board, seat, mask):
        seen.append(random.Random())
        Nim.legal(self, board, seat, mask)

    for use in (gym.make, grid_envs.check):
        assert not seen
        with pytest.raises(RulesError, match=r"Mine\.legal can't be compiled"):
            use(nim_with(legal=legal))
    assert seen


def counting(self, board, seat, mask):
    self.CALLS[0] += 1


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"observe": lambda self, board, seat, out: board * 2}, "observe .*not return another"),
        ({"play": lambda self, board, seat, action, rewards: None}, "play must return a seat"),
        ({"legal": counting, "CALLS": [0]}, "legal .*self.CALLS is a list"),
        ({"legal": counting, "CALLS": np.zeros(1)}, "(?s)legal can't be compiled.*readonly"),
    ],
)
def test_habits_from_plain_python_do_not_pass_in_silence(members, words):
    with pytest.raises(RulesError, match=words):
        started(nim_with(**members), opponent=None).step(0)


def scribbling(self, board, seat, out=None):
    board[0] = 9
    return 0.0


def adding(amount):
    def play(self, board, seat, action, rewards):
        board += np.array(amount).astype(board.dtype)  # NumPy says nothing if a whole array wraps.
        return seat

    return play


def hundredfold(self, board, seat, out):
    out[:] = board.astype(np.int64) * 100


def left_and_right(actions):
    return lambda self: [(np.arange(3), np.arange(15)), (np.arange(3)[::-1], actions.ravel())]


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"legal": scribbling}, "legal writes to the board"),
        ({"observe": scribbling}, "observe writes to the board"),
        ({"potential": scribbling, "SHAPING": ("potential",)}, "potential writes to the board"),
        ({"symmetries": left_and_right(np.arange(15))}, "symmetries has a false pair, number 1"),
        ({"play": lambda self, board, seat, *_: 1 - seat}, "play has not ended a game"),
        ({"longest": lambda self: 2}, "in 2 moves.*longest"),
        ({"start": lambda self: np.array([5, 5, random.randrange(5)])}, "start gives different"),
        ({"action_name": lambda self, action: str(action % 5)}, "action_name gives '0' for 5"),
        ({"load": lambda self, shown: shown[::-1].copy()}, "load is not the opposite of shown"),
        ({"shown_space": lambda self: spaces.Box(0, 4, (3,), np.int8)}, "shown leaves"),
        ({"longest": lambda self: 0}, "longest must give None or a count"),
        ({"shown_each": lambda self, boards: boards + 1}, "shown_each gives other boards"),
        ({"load_each": lambda self, shown: shown * 0}, "load_each gives other boards"),
        ({"moves_to": lambda self, shown: []}, r"moves_to gives \[\], which doesn't lead"),
        ({"visible": lambda self, board, seat: None}, "visible must return a board"),
        ({"visible": lambda self, board, seat: board * 0}, "visible would go unused"),
        ({"play": adding(125)}, "play puts 130 in the board, which overflows its int8"),
        (
            {
                "play": adding(-1),
                "start": lambda self: np.ones(3, np.uint8) + np.eye(3, dtype="B")[0],
            },
            "play puts -1 in the board, which overflows its uint8",
        ),
        (
            {
                "observe": hundredfold,
                "observation_space": lambda self: spaces.Box(-128, 127, (3,), "b"),
            },
            "observe puts 500 in the observation",
        ),
        ({"play": lambda *_: CHANCE}, "play returned CHANCE, but chance_count"),
        (
            {"play": lambda *_: CHANCE, "resolve": lambda *_: CHANCE, "chance_count": lambda _: 1}
            | {"odds": lambda self, board, seat, odds: odds.fill(1)},
            "resolve returned CHANCE, which only play may",
        ),
        ({"text": lambda self, board: board[3]}, "text raised IndexError"),
        (
            {
                "observation_space": lambda self: spaces.Box(0, 1, (5,)),
                "observe": lambda *given: Nim.observe(*given),
            },
            "observe leaves observation_space: entry \\[0\\] is 5.0",
        ),
    ],
)
def test_check_reports_what_an_env_would_not_notice(members, words, monkeypatch):
    monkeypatch.setattr("grid_envs.core.validation.plain_play._MAX_MOVES", 100)
    with pytest.raises(RulesError, match=rf"^Mine\..*{words}"):
        grid_envs.check(nim_with(**members))


def test_check_accepts_a_true_symmetry():
    grid_envs.check(nim_with(symmetries=left_and_right(np.arange(15).reshape(3, 5)[::-1])))


def narrow_sum(self, board, seat):
    return board[0] * np.int8(100)


def dice(self, board, seat):
    return np.random.random()  # noqa: NPY002


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("potential", [narrow_sum, dice])
def test_check_reports_rules_that_differ_when_compiled(potential):
    with pytest.raises(RulesError, match="SHAPING gives another answer when compiled"):
        grid_envs.check(nim_with(potential=potential, SHAPING=("potential",)))


def test_check_takes_no_view_of_a_boards_bytes_for_an_overflow():
    def play(self, board, seat, action, rewards):
        board.view(np.int16)[0] += 100
        return OVER if board.view(np.int16)[0] > 500 else 1 - seat

    def legal(self, board, seat, mask):
        mask[0] = True

    grid_envs.check(nim_with(play=play, legal=legal), 1, heaps=2, sticks=1)


def test_check_leaves_numpys_warning_of_an_overflow_in_sight():
    def potential(self, board, seat):
        return float(np.int64(board[0]) * np.int64(2**62))

    with pytest.warns(RuntimeWarning, match="overflow"):
        grid_envs.check(nim_with(potential=potential, SHAPING=("potential",)), 1)


def owner(piece):
    return None if piece == 5 else piece


def test_check_explains_a_fault_that_only_compiled_code_has():
    def potential(self, board, seat):
        return owner(board[0]) != seat

    with pytest.raises(RulesError, match=r"potential .*only when compiled.*None") as caught:
        grid_envs.check(nim_with(potential=potential, SHAPING=("potential",)), 1)
    assert "grid_envs.check" not in str(caught.value) and caught.value.__suppress_context__


def test_check_warns_if_a_forfeit_is_better_than_a_loss():
    with pytest.warns(UserWarning, match="would rather forfeit"):
        grid_envs.check("Nim-v0", 1, illegal_reward=-0.5)


SCRIPT = textwrap.dedent("""
    import gymnasium as gym, numba, grid_envs
    from tests.games.samples import Nim

    BASE = 100

    @numba.njit
    def bonus():
        return 20

    class Generous(Nim):
        def play(self, board, seat, action, rewards):
            rewards[seat] = BASE + bonus() + 3
            return 1 - seat

    def reward(**vector):
        grid_envs.register("Generous-v0", Generous, opponent=None)
        envs = gym.make_vec("Generous-v0", 1, **vector)
        envs.reset()
        rewards = envs.step([0])[1]
        envs.close()
        return rewards[0]
""")


def test_redefining_as_in_a_notebook_runs_the_new_code():
    cells = {"__name__": "__main__"}
    for cell, expected in [
        (SCRIPT, 123),
        ("BASE = 200", 223),
        ("bonus = numba.njit(lambda: 40)", 243),
        (SCRIPT.replace("+ 3", "+ 4"), 124),
    ]:
        exec(cell, cells)
        assert cells["reward"]() == expected


def test_an_edited_script_runs_the_new_code_in_its_workers_too(monkeypatch):
    Path("mine.py").write_text(SCRIPT + "first = reward()")
    assert runpy.run_path("mine.py", run_name="__main__")["first"] == 123  # It fills the cache.
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    spawned = "reward(vectorization_mode='async', vector_kwargs={'context': 'spawn'})"
    main = f"if __name__ == '__main__':\n    print({spawned})\n"
    Path("mine.py").write_text(SCRIPT.replace("20", "50") + main)
    result = python("mine.py")
    assert result.stdout == "153.0\n", result.stderr
