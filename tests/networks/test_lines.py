import pickle

import numpy as np
import pytest
import torch

from grid_envs.networks.lines import LineLayers


def layers_and_boards(players, rows, cols):
    torch.manual_seed(0)
    layers = LineLayers()
    layers.build_lines((players + 1, rows, cols), width=8, layers=1, focus=6)
    pieces = torch.randint(2 * players, (5, 1, rows, cols)).clamp(max=players)
    return layers, (pieces == torch.arange(players + 1)[:, None, None]).float()


@pytest.mark.parametrize("is_exporting", [False, True])
@pytest.mark.parametrize(("players", "base", "reach"), [(2, 4, 4), (3, 8, 2)])
def test_a_pattern_numbers_the_pieces_along_its_line(
    players, base, reach, is_exporting, monkeypatch
):
    monkeypatch.setattr("grid_envs.networks.lines.is_exporting", lambda: is_exporting)
    layers, boards = layers_and_boards(players, 5, 7)
    numbers = layers.pattern_numbers(boards.flatten(2)).view(-1, 4, 5, 7)
    steps = [step for step in range(-reach, reach + 1) if step]
    for board, board_numbers in zip(boards.numpy(), numbers, strict=True):
        marks = (board.argmax(0) + 1) % (players + 1)
        padded = np.pad(marks, reach, constant_values=players + 1)
        for axis, (down, across) in enumerate([(0, 1), (1, 0), (1, 1), (1, -1)]):
            for row, col in np.ndindex(marks.shape):
                line = [padded[reach + row + j * down, reach + col + j * across] for j in steps]
                number = sum(mark * base**place for place, mark in enumerate(line))
                assert board_numbers[axis, row, col] == (0 if marks[row, col] else number)


def test_the_table_of_patterns_follows_the_precision_and_is_not_pickled():
    layers, boards = layers_and_boards(2, 5, 7)
    size = len(pickle.dumps(layers))
    with torch.no_grad():
        exact = layers.score_seats(boards)
        with torch.autocast("cpu"):
            rounded = layers.score_seats(boards)
        torch.testing.assert_close(layers.score_seats(boards), exact, rtol=0, atol=0)
    torch.testing.assert_close(rounded[1], exact[1], rtol=0, atol=0.02)
    assert not rounded[1].equal(exact[1])
    assert len(pickle.dumps(layers)) < 1.1 * size
