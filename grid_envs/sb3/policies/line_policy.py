"""A network for the in-a-row games that is cheap enough to search with on a CPU."""

import itertools
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from grid_envs.sb3.policies.board_policy import BoardPolicy, perceptron
from grid_envs.sb3.policies.inputs import board_space, frame_shape, is_exporting
from grid_envs.support import checks

_AXES = ((0, 1), (1, 0), (1, 1), (1, -1))
_PATTERN_BITS = 16
_HEADS = 2  # Kinds of message that cells send each other.
_NEVER = -1e4  # The logit of an occupied cell.


class LinePolicy(BoardPolicy):
    """Judges the four lines through each cell, then thinks harder about the best cells only.

    A line's *pattern* is the few cells to each side of its centre. A small network turns each
    pattern into a logit and some traits. The cells with the highest sums of
    logits then exchange messages along their shared lines, which gives their final logits and a
    value for every seat. It needs `observation="planes"`, and its values lie from -1 to 1.

    :param width: How many traits describe a cell.
    :param layers: Rounds of messages.
    :param focus: How many cells take part in them.
    """

    SETTINGS = ("width", "layers", "focus")
    digits: Tensor
    walls: Tensor
    relations: Tensor

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 48,
        layers: int = 2,
        focus: int = 24,
        **kwargs: Any,
    ) -> None:
        box = board_space(observation_space)
        per_cell = len(box.shape) == 3 and action_space == spaces.Discrete(box.high[0].size)
        if not per_cell or box.high.max() != 1 or frame_shape(box) != box.shape:
            raise ValueError(
                "LinePolicy needs an in-a-row env with observation='planes', neither stacked nor "
                "scaled"
            )
        self.players, self.size = box.shape[0] - 1, box.shape[1:]
        self.width = checks.integer("width", width, _HEADS) // _HEADS * _HEADS
        self.layers = checks.integer("layers", layers, 1)
        self.focus = min(checks.integer("focus", focus, 1), box.high[0].size)
        # A pattern has a digit for each place: 0 if empty, a seat from 1 up, and last the wall.
        self.bits = (self.players + 1).bit_length()
        reach = min(_PATTERN_BITS // (2 * self.bits), max(self.size) - 1)
        self.places = [step for step in range(-reach, reach + 1) if step]
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        width, places = self.width, len(self.places)
        self._build_geometry()
        self.patterns = _Patterns(self.bits, places, self.players + 2, width)
        self.read_counts = nn.Linear(self.players, width)
        self.rounds = nn.ModuleList(_Round(width) for _ in range(self.layers))
        self.refine = nn.Linear(width, 1)
        self.metrics = perceptron(2 * width, 2 * width, self.players)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def _build_geometry(self) -> None:
        """`marks @ digits + walls` numbers the patterns of a board's lines, by axis and cell.

        `relations[a, b]` is the axis and place of cell b as seen from a, counted from 1, or else 0.
        """
        rows, cols = self.size
        cells, places = rows * cols, len(self.places)
        digits, walls = torch.zeros(cells, len(_AXES), cells), torch.zeros(len(_AXES), cells)
        relations = torch.zeros(cells, cells, dtype=torch.int64)
        for axis, place in itertools.product(range(len(_AXES)), range(places)):
            here, worth = torch.arange(cells), 2 ** (self.bits * place)
            row = here // cols + _AXES[axis][0] * self.places[place]
            col = here % cols + _AXES[axis][1] * self.places[place]
            inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
            there = (row * cols + col)[inside]
            digits[there, axis, here[inside]] = worth
            walls[axis, ~inside] += worth * (self.players + 1)
            relations[here[inside], there] = 1 + axis * places + place
        self.register_buffer("digits", digits.flatten(1), persistent=False)
        self.register_buffer("walls", walls.flatten(), persistent=False)
        self.register_buffer("relations", relations, persistent=False)

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.score_seats(boards)
        return logits, values[:, 0]

    def score_seats(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, cells)`, and values `(n, players)` from the seat to move on."""
        self.check_boards(boards)
        planes = boards.flatten(2).float()
        stones, empty = planes[:, :-1], planes[:, -1]
        table, lines = self.patterns(self._pattern_numbers(stones, empty))
        logits = _look_up(table.logits, lines).sum(1) + _NEVER * (1 - empty)

        cells = logits.topk(self.focus).indices
        chosen = lines.gather(2, cells[:, None].expand(-1, len(_AXES), -1))
        playable = empty.gather(1, cells)[:, :, None]
        counts = stones.sum(2)  # Their differences tell which seat is to move.
        traits = _look_up(table.traits, chosen).sum(1)
        traits = (traits + self.read_counts(counts - counts[:, :1])[:, None]).relu() * playable
        links = self._links(_look_up(table.gates, chosen), cells)
        for each_round in self.rounds:
            traits = each_round(traits, links) * playable
        logits = logits.scatter_add(1, cells, self.refine(traits)[:, :, 0])
        return logits, self.metrics(_summary(traits)).tanh()

    def _pattern_numbers(self, stones: Tensor, empty: Tensor) -> Tensor:
        """The pattern of each line, `(n, axes, cells)`. Those through an occupied cell get 0."""
        marks = torch.arange(1, self.players + 1, device=stones.device).float() @ stones
        numbers = torch.addmm(self.walls, marks, self.digits).view(-1, len(_AXES), marks.shape[1])
        return (numbers * empty[:, None]).long()

    def _links(self, gates: Tensor, cells: Tensor) -> Tensor:
        """How much each of `cells` hears from each other one, `(n, heads, focus, focus)`.

        The pattern of their shared line decides: a line that is blocked carries nothing of use.
        """
        gates = gates.view(-1, len(_AXES), self.focus, _HEADS, len(self.places))
        gates = nn.functional.pad(gates.permute(0, 3, 2, 1, 4).flatten(3), (1, 0))
        pairs = cells[:, :, None] * self.relations.shape[0] + cells[:, None]
        relations = _look_up(self.relations.flatten(), pairs)
        return gates.gather(3, relations[:, None].expand(-1, _HEADS, -1, -1))


class _Table(NamedTuple):
    """What the network makes of some patterns, a row for each."""

    logits: Tensor
    traits: Tensor
    gates: Tensor  # How much the line's centre hears from each place on it, for each head.


class _Patterns(nn.Module):
    """Reads lines' patterns, each distinct one only once."""

    def __init__(self, bits: int, places: int, pieces: int, width: int) -> None:
        super().__init__()
        self.bits, self.places, self.pieces = bits, places, pieces
        self.outputs = [1, width, _HEADS * places]
        self.read = perceptron(places * pieces, 2 * width, sum(self.outputs))
        self._whole: tuple[Tensor, _Table] | None = None  # With the weights that it was made from.

    def forward(self, numbers: Tensor) -> tuple[_Table, Tensor]:
        """A table, and the row in it of each of the patterns' `numbers`."""
        count, device = 2 ** (self.bits * self.places), numbers.device
        if is_exporting():
            return self._table(torch.arange(count, device=device)), numbers
        if not torch.is_grad_enabled():  # Weights change seldom in play, so read every pattern.
            weights = nn.utils.parameters_to_vector(self.parameters())
            known = self._whole
            if known is None or known[0].device != device or not known[0].equal(weights):
                known = self._whole = weights, self._table(torch.arange(count, device=device))
            return known[1], numbers
        # This is `unique`, several times faster for so few possible numbers.
        present = torch.zeros(count, dtype=torch.bool, device=device)
        present.index_fill_(0, numbers.flatten(), True)
        return self._table(present.nonzero()[:, 0]), _look_up(present.cumsum(0) - 1, numbers)

    def _table(self, numbers: Tensor) -> _Table:
        worths = 2 ** (self.bits * torch.arange(self.places, device=numbers.device))
        digits = numbers[:, None] // worths % 2**self.bits
        one_hot = digits[:, :, None] == torch.arange(self.pieces, device=numbers.device)
        logits, traits, gates = self.read(one_hot.flatten(1).float()).split(self.outputs, 1)
        return _Table(logits[:, 0].contiguous(), traits.contiguous(), gates.contiguous())


class _Round(nn.Module):
    """Updates each cell's traits from its own, its neighbours' and a summary of all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read_cell = nn.Linear(2 * width, width)
        self.read_summary = nn.Linear(2 * width, width)
        self.write = nn.Linear(width, width)

    def forward(self, traits: Tensor, links: Tensor) -> Tensor:
        heard = [links[:, head] @ part for head, part in enumerate(traits.chunk(_HEADS, 2))]
        hidden = self.read_cell(torch.cat([traits, *heard], 2))
        hidden = hidden + self.read_summary(_summary(traits))[:, None]
        updated: Tensor = traits + self.write(hidden.relu())
        return updated


def _summary(traits: Tensor) -> Tensor:
    return torch.cat([traits.mean(1), traits.amax(1)], 1)


def _look_up(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, by the operation that is quickest forwards and backwards."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])
