"""A network for games that are won by stones in a line, which is cheap enough to search with.

It has two stages. The first reads the four lines through every cell. A line's *pattern* is the few
cells to each side of its centre, and a small perceptron turns a pattern into a logit and an
embedding. The second stage looks only at the `focus` cells with the highest sums of logits. These
cells exchange messages along the lines that they share, which gives their final logits and a value
for every seat.
"""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.compiled.jit import kernel
from grid_envs.networks.lookups import look_up, sum_of_rows
from grid_envs.pickling import PickledByKind
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints
from grid_envs.support.torch_modules import is_exporting

_AXES = ((0, 1), (1, 0), (1, 1), (1, -1))  # Steps down and across.
_PATTERN_BITS = 16
_HEADS = 2  # Kinds of message that cells send each other.
_OCCUPIED_LOGIT = -1e4
# In bfloat16, PyTorch generates code for each new shape. So a table's length is a multiple of this.
_TABLE_MULTIPLE = 256


class LineLayers(PickledByKind, nn.Module):
    """The layers of the line network. A subclass, or whoever makes one, calls `build_lines`.

    The names of the layers are keys of stored weights, and the other attributes are in pickles.
    """

    digits: Tensor
    walls: Tensor
    relations: Tensor

    def build_lines(self, shape: tuple[int, ...], width: int, layers: int, focus: int) -> None:
        """Make the layers.

        :param shape: Of an observation: a plane for each seat and one for the empty cells.
        :param width: The size of a cell's embedding.
        :param layers: The rounds of messages.
        :param focus: How many cells take part in the rounds.
        """
        planes, rows, cols = shape
        self.players = planes - 1
        self.size = (rows, cols)
        self.width = checks.integer("width", width, _HEADS) // _HEADS * _HEADS
        self.layers = checks.integer("layers", layers, 1)
        self.focus = min(checks.integer("focus", focus, 1), rows * cols)
        # A pattern has a digit for each place: 0 if empty, a seat from 1 up, and last the wall.
        self.bits = (self.players + 1).bit_length()
        reach = min(_PATTERN_BITS // (2 * self.bits), max(rows, cols) - 1)
        self.places = [step for step in range(-reach, reach + 1) if step]

        self._build_geometry()
        self.patterns = PatternReader(self.bits, len(self.places), self.players + 2, self.width)
        self.read_counts = nn.Linear(self.players, self.width)
        self.rounds = nn.ModuleList(MessageRound(self.width) for _ in range(self.layers))
        self.refine = nn.Linear(self.width, 1)
        self.judge = _perceptron(2 * self.width, 2 * self.width, self.players)  # The value head.

    def _build_geometry(self) -> None:
        """`marks @ digits + walls` numbers the patterns of a board's lines, by axis and cell.

        `relations[a, b]` is the axis and place of cell b as seen from a, counted from 1, or else 0.
        """
        rows, cols = self.size
        cells = torch.arange(rows * cols)
        digits = torch.zeros(len(cells), len(_AXES), len(cells))
        walls = torch.zeros(len(_AXES), len(cells))
        relations = torch.zeros(len(cells), len(cells), dtype=torch.int64)
        for axis, place in itertools.product(range(len(_AXES)), range(len(self.places))):
            place_value = 2 ** (self.bits * place)
            row = cells // cols + _AXES[axis][0] * self.places[place]
            col = cells % cols + _AXES[axis][1] * self.places[place]
            is_inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
            neighbours = (row * cols + col)[is_inside]
            digits[neighbours, axis, cells[is_inside]] = place_value
            walls[axis, ~is_inside] += place_value * (self.players + 1)
            relations[cells[is_inside], neighbours] = 1 + axis * len(self.places) + place
        self.register_buffer("digits", digits.flatten(1), persistent=False)
        self.register_buffer("walls", walls.flatten(), persistent=False)
        self.register_buffer("relations", relations, persistent=False)

    def score_seats(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, cells)`, and values `(n, players)` from the seat to move on."""
        planes = boards.flatten(2).float()
        stones = planes[:, :-1]
        is_empty = planes[:, -1]
        table, rows = self.patterns(self.pattern_numbers(planes))
        logits = look_up(table.logits, rows).sum(1) + _OCCUPIED_LOGIT * (1 - is_empty)

        cells = logits.topk(self.focus, sorted=False).indices
        focus_rows = rows.gather(2, cells[:, None].expand(-1, len(_AXES), -1)).mT.contiguous()
        embeddings = sum_of_rows(table.embeddings, focus_rows)
        is_playable = is_empty.gather(1, cells)[:, :, None].to(embeddings.dtype)
        counts = stones.sum(2)  # Their differences tell which seat is to move.
        embeddings = embeddings + self.read_counts(counts - counts[:, :1])[:, None]
        embeddings = embeddings.relu() * is_playable
        links = self._links(table.gates, focus_rows, cells)
        for message_round in self.rounds:
            embeddings = message_round(embeddings, links) * is_playable
        logits = logits.scatter_add(1, cells, self.refine(embeddings)[:, :, 0].float())
        return logits, self.judge(_pooled(embeddings)).float().tanh()

    def pattern_numbers(self, planes: Tensor) -> Tensor:
        """The pattern of each line, `(n, axes, cells)`. A line through an occupied cell gets 0."""
        if planes.is_cpu and not is_exporting():
            return self._pattern_numbers_by_kernel(planes)
        marks = torch.arange(1, self.players + 1, device=planes.device).float() @ planes[:, :-1]
        numbers = torch.addmm(self.walls, marks, self.digits).view(-1, len(_AXES), marks.shape[1])
        return (numbers * planes[:, -1:]).long()

    def _pattern_numbers_by_kernel(self, planes: Tensor) -> Tensor:
        """The same numbers, several times sooner, since the kernel visits only the stones."""
        numbers = np.empty((len(planes), len(_AXES), planes.shape[2]), np.int64)
        _number_patterns(
            planes.detach().contiguous().numpy(),
            self.walls.numpy().astype(np.int64).reshape(numbers.shape[1:]),
            self.size[1],
            np.array(self.places, np.int64),
            self.bits,
            numbers,
        )
        return torch.from_numpy(numbers)

    def _links(self, gates: Tensor, focus_rows: Tensor, cells: Tensor) -> list[Tensor]:
        """For each head, how much each of `cells` hears from each other one, `(n, focus, focus)`.

        The pattern of their shared line decides, since a blocked line carries nothing of use.
        """
        pairs = cells[:, :, None] * self.relations.shape[0] + cells[:, None]
        relations = look_up(self.relations.flatten(), pairs)
        links = []
        for head in range(_HEADS):
            head_gates = look_up(gates.view(-1, len(self.places)), _HEADS * focus_rows + head)
            by_relation = nn.functional.pad(head_gates.flatten(2), (1, 0))  # 0 is no shared line.
            links.append(by_relation.gather(2, relations))
        return links


class PatternTable(NamedTuple):
    """What the network makes of some patterns, a row for each."""

    logits: Tensor
    embeddings: Tensor
    gates: Tensor  # How much the line's centre hears from each place on the line, for each head.


class PatternReader(PickledByKind, nn.Module):
    """The perceptron that reads the patterns of lines. It reads each distinct pattern only once."""

    def __init__(self, bits: int, places: int, pieces: int, width: int) -> None:
        super().__init__()
        self.bits = bits
        self.places = places
        self.pieces = pieces
        self.outputs = [1, width, _HEADS * places]
        self.read = _perceptron(places * pieces, 2 * width, sum(self.outputs))
        self._whole: tuple[Tensor, PatternTable] | None = None  # With the weights that made it.

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_whole": None}  # The table is far larger than the weights.

    def forward(self, numbers: Tensor) -> tuple[PatternTable, Tensor]:
        """A table, and the row in the table of each of the patterns' `numbers`."""
        count = 2 ** (self.bits * self.places)
        if is_exporting():
            return self._table(torch.arange(count, device=numbers.device)), numbers
        if not torch.is_grad_enabled():
            return self._whole_table(count), numbers
        # This does the work of `unique`, several times faster for so few possible numbers.
        is_present = numbers.flatten().bincount(minlength=count) > 0
        present = is_present.nonzero()[:, 0]
        padded = nn.functional.pad(present, (0, -len(present) % _TABLE_MULTIPLE))
        return self._table(padded), look_up(is_present.cumsum(0) - 1, numbers)

    def _whole_table(self, count: int) -> PatternTable:
        """The table of every pattern. Weights change seldom in play, so it is kept for them."""
        weights = nn.utils.parameters_to_vector(self.parameters())
        device = weights.device
        is_mixed = torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if is_mixed else weights.dtype
        if self._whole is not None:
            old_weights, table = self._whole
            is_alike = old_weights.device == device and table.embeddings.dtype == dtype
            if is_alike and old_weights.equal(weights):
                return table
        table = self._table(torch.arange(count, device=device))
        self._whole = (weights, table)
        return table

    def _table(self, numbers: Tensor) -> PatternTable:
        place_values = 2 ** (self.bits * torch.arange(self.places, device=numbers.device))
        digits = numbers[:, None] // place_values % 2**self.bits
        one_hot = look_up(torch.eye(2**self.bits, self.pieces, device=numbers.device), digits)
        logits, embeddings, gates = self.read(one_hot.flatten(1)).split(self.outputs, 1)
        return PatternTable(
            logits[:, 0].float().contiguous(), embeddings.contiguous(), gates.contiguous()
        )


class MessageRound(PickledByKind, nn.Module):
    """Updates each cell's embedding from its own, its neighbours' and a summary of all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read_cell = nn.Linear(2 * width, width)
        self.read_summary = nn.Linear(2 * width, width)
        self.write = nn.Linear(width, width)

    def forward(self, embeddings: Tensor, links: list[Tensor]) -> Tensor:
        parts = embeddings.chunk(_HEADS, 2)
        messages = [link @ part for link, part in zip(links, parts, strict=True)]
        hidden = self.read_cell(torch.cat([embeddings, *messages], 2))
        hidden = hidden + self.read_summary(_pooled(embeddings))[:, None]
        updated: Tensor = embeddings + self.write(hidden.relu())
        return updated


@kernel
def _number_patterns(
    planes: Array, walls: Ints, cols: int, places: Ints, bits: int, numbers: Ints
) -> None:
    """Fill `numbers`: each stone adds its digit to the patterns of the cells that see the stone."""
    boards, depth, cells = planes.shape
    rows = cells // cols
    for board in range(boards):
        for axis in range(len(_AXES)):
            for cell in range(cells):
                numbers[board, axis, cell] = walls[axis, cell]
        for seat in range(depth - 1):
            for cell in range(cells):
                if planes[board, seat, cell] == 0:
                    continue
                for axis, (down, across) in enumerate(_AXES):
                    for place in range(len(places)):
                        row = cell // cols - down * places[place]
                        col = cell % cols - across * places[place]
                        if 0 <= row < rows and 0 <= col < cols:
                            numbers[board, axis, row * cols + col] += seat + 1 << bits * place
        for axis in range(len(_AXES)):
            for cell in range(cells):
                if planes[board, depth - 1, cell] == 0:
                    numbers[board, axis, cell] = 0


def _perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = (nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def _pooled(embeddings: Tensor) -> Tensor:
    """The mean and the maximum over the cells."""
    cells = embeddings.shape[1]
    mean = embeddings.sum(1) / cells  # `mean` would first copy bfloat16 to float32.
    if is_exporting():
        return torch.cat([mean, embeddings.amax(1)], 1)
    # This is `amax` too, whose gradient takes three times as long.
    largest = nn.functional.max_pool2d(embeddings[:, None].permute(0, 3, 1, 2), (1, cells))
    return torch.cat([mean, largest.flatten(1)], 1)
