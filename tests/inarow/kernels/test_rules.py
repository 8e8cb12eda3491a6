import itertools
from collections import Counter

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st
from renju.check_forbid import get_foul_type

from tests.driving import episode, few_games, quick_or_slow, started
from tests.inarow import reference


def solo(env_id="Gomoku-v0", moves=(), **options):
    return started(env_id, start={"moves": list(moves)}, opponent=None, **options)


def test_the_whole_tic_tac_toe_tree_has_the_known_counts():
    env, seen = solo("TicTacToe-v0"), {}

    def games_from(info, terminated):
        key = env.board.tobytes()
        if key not in seen:
            found = Counter([info["winner"]] if terminated else [])
            for action in () if terminated else np.flatnonzero(info["action_mask"]):
                _, _, ended, _, after = env.step(action)
                found += games_from(after, ended)
                env.undo()
            seen[key] = found
        return seen[key]

    assert games_from(env.reset()[1], False) == {0: 131_184, 1: 77_904, -1: 46_080}
    assert len(seen) == 5478


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tic_tac_toe", {"size": 3, "k": 3}),
        ("mnk(m=6,n=4,k=4)", {"size": (4, 6), "k": 4}),
        ("gomoku", {}),
        ("gomoku(size=7,connect=5)", {"size": 7}),
    ],
)
def test_random_games_match_open_spiel(name, options):
    for seed in range(30):
        env, state = solo(**options), pyspiel.load_game(name).new_initial_state()
        for action, (_, _, terminated, _, info) in episode(env, seed):
            state.apply_action(action)
            assert terminated == state.is_terminal()
            if not terminated:
                assert np.flatnonzero(info["action_mask"]).tolist() == state.legal_actions()
                assert info["seat"] == state.current_player()
        assert state.returns() == {0: [1, -1], 1: [-1, 1], -1: [0, 0]}[info["winner"]]


def check_game(size, k, players, rule, seed):
    env = solo(size=size, k=k, players=players, rule=rule)
    board, lines = [[0] * size[1] for _ in range(size[0])], list(reference.lines(*size))
    for made, (action, (planes, reward, terminated, _, info)) in enumerate(episode(env, seed), 1):
        board[action // size[1]][action % size[1]] = (made - 1) % players + 1
        winner, seat = reference.winner(board, k, rule, lines), made % players
        assert env.board.tolist() == board
        assert (info["winner"], info["seat"], reward) == (winner, seat, winner >= 0)
        assert terminated == (winner >= 0 or made == size[0] * size[1])
        marks = [(seat + turns) % players + 1 for turns in range(players)] + [0]
        assert np.array_equal(planes, [env.board == mark for mark in marks])


@pytest.mark.parametrize(
    ("players", "k", "rule"),
    quick_or_slow(
        [(n, 3 + n // 4, ("freestyle", "exact")[n % 2]) for n in (2, 3, 5, 10)],
        [
            (players, k, rule)
            for players in range(2, 11)
            for k, rule in itertools.product(range(3, players + 2), ("freestyle", "exact"))
        ],
    ),
)
def test_every_player_count_and_k_matches_the_reference(players, k, rule):
    check_game((players + 1,) * 2, k, players, rule, seed=k)


@few_games
@given(
    st.integers(3, 9), st.integers(3, 9), st.integers(3, 9), st.integers(2, 5), st.integers(0, 999)
)
def test_any_board_matches_the_reference(rows, cols, k, players, seed):
    check_game(
        (rows, cols), min(k, max(rows, cols)), players, ("freestyle", "exact")[seed % 2], seed
    )


@few_games
@given(
    st.integers(3, 7), st.integers(3, 7), st.integers(3, 5), st.integers(2, 4), st.integers(0, 999)
)
def test_threat_counts_match_a_recount(rows, cols, k, players, seed):
    k = min(k, max(rows, cols))
    env = solo(size=(rows, cols), k=k, players=players, rule="exact", observation="threats")
    for _, (planes, _, _, _, info) in episode(env, seed):
        assert planes.tolist() == reference.threats(env.board.tolist(), k, players, info["seat"])
        assert env.observation_space.contains(planes)


@pytest.mark.parametrize(
    ("rule", "seat", "six_wins"),
    [("freestyle", 0, True), ("exact", 0, False), ("exact", 1, False), ("renju", 1, True)],
)
def test_five_and_six_in_every_place_and_direction(rule, seat, six_wins):
    env, side = solo(size=9, rule=rule), 9
    for length in (5, 6):
        for window in reference.windows(side, side, length):
            own = [row * side + col for row, col in window]
            own.append(own.pop(2))
            # A knight's move apart, the other side's stones form no shape at all.
            other = [
                c for c in range(side**2) if (c // side + 2 * (c % side)) % 5 == 0 and c not in own
            ]
            pairs = zip(*((other, own) if seat else (own, other)), strict=False)
            moves = [cell for pair in pairs for cell in pair][: 2 * length - 1 + seat]
            env.reset(options={"moves": moves[:-1]})
            assert env.step(moves[-1])[4]["winner"] == (seat if length == 5 or six_wins else -1)


def crowded_renju_positions(count):
    """Black plays in the middle and never wins, while White mostly keeps away."""
    env, rng, found = solo("Renju-v0"), np.random.default_rng(0), []
    rows, cols = np.divmod(np.arange(225), 15)
    while len(found) < count:
        env.reset()
        row, col = rng.integers(15, size=2)
        near = np.maximum(abs(rows - row), abs(cols - col)) <= rng.integers(3, 6)
        for made in range(90):
            liked = near if made % 2 == 0 or rng.random() < 0.25 else ~near
            if env.step(int((env.action_masks() * (liked + rng.random(225))).argmax()))[2]:
                env.undo()
            elif len(env.moves) % 2 == 0 and made > 14:
                found.append((env.board, env.action_masks()))
    return found


@pytest.mark.parametrize("positions", [200, pytest.param(2500, marks=pytest.mark.slow)])
def test_renju_masks_match_the_renju_package(positions):
    fouls = Counter()
    for board, mask in crowded_renju_positions(positions):
        black = np.pad(board == 1, 2)
        nearby = sum(black[r : r + 15, c : c + 15] for r in range(5) for c in range(5))
        assert mask[((board == 0) & (nearby < 2)).ravel()].all()
        for row, col in zip(*np.nonzero((board == 0) & (nearby >= 2)), strict=True):
            foul = get_foul_type(board.tolist(), int(row), int(col))
            assert mask[row * 15 + col] == (foul == 0), (board, row, col)
            fouls[foul] += 1
    assert min(fouls[kind] for kind in (1, 2, 3)) > positions / 25


def renju(black, white=()):
    filler = [c for c in (0, 2, 4, 6, 8, 10, 12, 14, 210, 212, 214) if c not in white]
    pairs = zip(black, [*white, *filler], strict=False)
    return solo("Renju-v0", [cell for pair in pairs for cell in pair], illegal="raise")


@pytest.mark.parametrize(
    ("black", "foul"),
    [
        ([110, 111, 82, 97], "a double three"),
        ([109, 110, 111, 67, 82, 97], "a double four"),
        ([109, 111, 113, 115], "a double four"),  # Both in one line.
        ([109, 110, 111, 113, 114], "an overline"),
    ],
)
def test_renju_explains_a_foul(black, foul):
    with pytest.raises(ValueError, match=f"H8 is forbidden to Black: it makes {foul}"):
        renju(black).step(112)


def test_renju_five_beats_a_foul_and_a_blocked_three_is_none():
    assert renju([108, 109, 110, 111, 82, 97, 80, 96]).step(112)[4]["winner"] == 0
    assert renju([110, 111, 82, 97], white=[109]).action_masks()[112]


def test_renju_is_drawn_when_black_has_only_forbidden_points():
    cells = "XXX.XXO" + "OOXOOXO" + "OXOOXOX"
    black, white = ([j for j, mark in enumerate(cells) if mark == side] for side in "XO")
    *moves, last = (cell for pair in zip(black, white, strict=True) for cell in pair)
    _, reward, terminated, _, info = solo("Renju-v0", moves, size=(3, 7)).step(last)
    assert (reward, terminated, info["winner"]) == (0, True, -1)
