"""What a tool assumes about a user's game is tested first, whether or not anyone calls `check`."""

import pickle
from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, NO_MOVE, OVER, Game, RulesError, agents
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.core.validation.random_games import frozen_rules_of
from grid_envs.core.validation.symmetry_check import verified_symmetries
from grid_envs.planning import Simulator, search
from tests.driving import started
from tests.games.samples import Nim

_CELL, _VALUE = np.indices((9, 3))
LAYOUTS = {  # The observation's shape, and the entry that stands for each value of each cell.
    "channels first": ((3, 3, 3), 9 * _VALUE + _CELL),
    "channels last": ((3, 3, 3), 3 * _CELL + _VALUE),
    "flat, with more after": ((1, 1, 30), 3 * _CELL + _VALUE),
    "flat, with more before": ((1, 1, 30), 3 + 9 * _VALUE + _CELL),
    "transposed": ((3, 3, 3), 9 * _VALUE + 3 * (_CELL % 3) + _CELL // 3),
    "shuffled": ((3, 3, 3), np.random.default_rng(0).permutation(27).reshape(9, 3)),
    "lopsided": ((3, 3, 3), np.where(_CELL == 0, 0, 3 * _CELL + _VALUE)),
}
FLAWS = ("legal", "board", "rewards", "odds")
LEGAL, BOARD, REWARDS, ODDS = range(len(FLAWS))


@dataclass(frozen=True)
class Cells(Game):
    """Seats fill a 3×3 board, and the centre's owner wins. `flaw` spoils the symmetry."""

    layout: str = "channels first"
    flaw: str = ""
    has_chance: bool = False

    @cached_property
    def entries(self):
        return LAYOUTS[self.layout][1]

    @cached_property
    def flaws(self):  # As an array it is data, and no value needs compiling.
        return np.array(FLAWS) == self.flaw

    def start(self):
        return np.zeros((3, 3), np.int8)

    def action_count(self):
        return 9

    def legal(self, board, seat, mask):
        for cell in range(9):
            mask[cell] = board.flat[cell] == 0
        if self.flaws[LEGAL] and np.count_nonzero(board) == 6:
            mask[0] = False

    def play(self, board, seat, action, rewards):
        board.flat[action] = seat + 1
        if self.flaws[BOARD] and action == 0:
            board[0, 0] = 2 - seat
        if board.all():
            owner = board[0, 0] if self.flaws[REWARDS] else board[1, 1]
            rewards[owner - 1] = 1
            return OVER
        return CHANCE if self.has_chance and np.count_nonzero(board) == 3 else 1 - seat

    def chance_count(self):
        return 9

    def odds(self, board, seat, odds):
        for cell in range(9):
            odds[cell] = (board.flat[cell] == 0) * (1 + (self.flaws[ODDS] and cell == 0))

    def resolve(self, board, seat, outcome, rewards):
        board.flat[outcome] = 1
        return 1 - seat

    def observation_space(self):
        return spaces.Box(0, 1, LAYOUTS[self.layout][0])

    def observe(self, board, seat, out):
        for cell in range(9):
            out.flat[self.entries[cell, board.flat[cell]]] = 1

    def symmetries(self):
        return [(cells, cells.ravel()) for cells in cell_orders(3, 3)[::5]]


class CellsWithoutLoad(Cells):
    def shown(self, board):
        return board * 2


def cells(game=Cells, **options):
    grid_envs.register("Cells-v0", game, **options)
    return Simulator("Cells-v0")


def played(sim, moves):
    states = sim.initial(1)
    for action in moves:
        states = sim.step(states, [action])[0]
    return states


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "lopsided"])
def test_observations_of_any_layout_are_turned_with_the_board(layout):
    sim, moves = cells(layout=layout), np.array([0, 1, 5])
    turn = sim.symmetries[1]
    seen, twin = (sim.observe(played(sim, each)) for each in (moves, turn.actions(moves)))
    assert np.array_equal(turn.observations(seen), twin) and not np.array_equal(seen, twin)


def test_observations_that_follow_no_order_are_not_turned():
    sim = cells(layout="lopsided")
    with pytest.raises(ValueError, match="can't be transformed"):
        sim.symmetries[1].observations(sim.observe(sim.initial(1)))


@pytest.mark.parametrize("game", [Cells, CellsWithoutLoad])
@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ("legal", "legal moves"),
        ("board", "transformed board"),
        ("rewards", "rewards"),
        ("odds", "odds"),
    ],
)
def test_a_false_symmetry_is_refused_where_it_would_be_used(game, flaw, words):
    sim = cells(game, flaw=flaw, has_chance=True)
    states = sim.initial(1)
    assert len(sim.keys(states)) == 1
    for use in (lambda: sim.symmetries, lambda: sim.keys(states, symmetric=True)):
        with pytest.raises(RulesError, match=f"false pair, number 1.*{words}"):
            use()


@pytest.mark.parametrize("game", [Cells, CellsWithoutLoad])
def test_a_true_symmetry_passes_with_chance(game):
    assert [turn.refusal for turn in cells(game, has_chance=True).symmetries] == [None, None]


@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "ConnectFour-v0"])
def test_the_test_agrees_with_a_built_in_games_own_symmetries(env_id):
    sim = Simulator(env_id)
    seen = sim.observe(played(sim, [0, 1, 5]))
    found = verified_symmetries(frozen_rules_of(make_options(env_id).game))
    for ours, tested in zip(sim.symmetries, found, strict=True):
        assert np.array_equal(ours.observations(seen), tested.observations(seen))


def test_a_users_game_gets_cleared_arrays_whatever_it_promises():
    grid_envs.register("Sloppy-v0", type("Sloppy", (Nim,), {"FILLS_ALL": True}), opponent=None)
    observation, *_, info = started("Sloppy-v0").step(0)
    assert observation.tolist() == [0, 5, 5, 0, 1] and not info["action_mask"][:5].any()


class Stubborn(Nim):
    def forced_move(self, board, seat, word, mask):
        return 1 if mask[1] else NO_MOVE  # It leaves one stick, where it could take the last.


def test_a_search_does_not_follow_a_forced_move_that_is_beaten():
    grid_envs.register("Stubborn-v0", Stubborn, heaps=1, seat=0)
    env = started("Stubborn-v0")
    assert agents.make("mcts", env).act(env) == 0
    with pytest.raises(RulesError, match=r"forced_move gives '1' .* '0', wins at once"):
        grid_envs.check("Stubborn-v0", 1)


class Gambling(Nim):
    def play(self, board, seat, action, rewards):
        board[action // self.sticks] = np.random.randint(action % self.sticks + 1)  # noqa: NPY002
        return 1 - seat if board.any() else OVER


def test_rules_that_draw_random_numbers_are_not_searched():
    grid_envs.register("Gambling-v0", Gambling)
    with pytest.raises(RulesError, match=r"Gambling\.play gives different answers"):
        sim = Simulator("Gambling-v0")
        search(sim, sim.initial(1), None, 4)


@dataclass(frozen=True)
class Bits(Game):
    """One player sets the four lowest bits of a number."""

    first: int = 0
    dtype: str = "int64"
    players = 1

    def start(self):
        return np.array([self.first], self.dtype)

    def action_count(self):
        return 4

    def legal(self, board, seat, mask):
        for bit in range(4):
            mask[bit] = np.int64(board[0]) >> bit & 1 == 0

    def play(self, board, seat, action, rewards):
        board[0] |= board.dtype.type(1 << action)
        return OVER if np.int64(board[0]) & 15 == 15 else 0


grid_envs.register("Bits-v0", Bits)


@pytest.mark.parametrize(
    ("first", "dtype"), [(2**40, "int64"), (-(2**63), "int64"), (2**63, "uint64")]
)
def test_a_wide_integer_is_observed_bit_by_bit(first, dtype, capsys):
    env = started("Bits-v0", first=first, dtype=dtype)
    seen = env.step(3)[0]
    assert sum(int(bit) << place for place, bit in enumerate(seen[:64])) == (first + 8) % 2**64
    assert seen[64:] == [1] and seen in env.observation_space
    grid_envs.check("Bits-v0", 1, first=first, dtype=dtype)
    assert "each bit of the board" in capsys.readouterr().out


def test_small_numbers_are_observed_as_they_are_and_never_rounded_in_silence():
    env = started("Bits-v0", first=32)
    assert env.step(3)[0].tolist() == [40, 1]
    with pytest.raises(RulesError, match=r"would round.*'bits'"):
        env.reset(options={"board": [2**40 + 1]})
    grid_envs.register("Declared-v0", type("Declared", (Bits,), {"OBSERVATIONS": ("bits",)}))
    assert gym.make("Declared-v0").reset(options={"board": [2**40 + 1]})[0].sum() == 3


def test_a_model_that_learnt_from_rounded_numbers_can_still_have_them():
    env = started("Bits-v0", first=2**40, observation="default")
    assert env.step(3)[0].tolist() == [2**40, 1]


def test_a_pickled_symmetry_names_no_inner_module_and_acts_alike():
    mirror = gym.make("ConnectFour-v0").unwrapped.symmetries[1]
    pickled = pickle.dumps(mirror)
    assert b"core.rules" not in pickled
    assert pickle.loads(pickled).actions([0, 2]).tolist() == [6, 4]
