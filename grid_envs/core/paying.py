"""The part of a step's reward that no kernel can pay: users' own reward and shaping functions."""

from collections.abc import Callable

import numpy as np

from grid_envs.compiled.jit import brief_kernel, unsigned
from grid_envs.core import terms
from grid_envs.core.contract import Contract, OptionsT
from grid_envs.core.episode import ILLEGAL, Report, span
from grid_envs.support.arrays import Array, Bools, Floats, Ints


class Paying(Contract[OptionsT]):
    """Adds to the kernel's rewards. It pays named shaping terms too, if the kernel doesn't."""

    def __init__(self, options: OptionsT, count: int) -> None:
        super().__init__(options, count)
        shaping = options.shaping_terms
        self._shapes_by_name = bool(shaping.named) and not self.SHAPES_IN_KERNEL
        self._shapes_in_python = self._shapes_by_name or bool(shaping.functions)
        self.pays_in_python = self._shapes_in_python or bool(options.reward_terms.functions)

    def over(self) -> Bools:
        """Which games have terminated or been truncated."""
        over: Bools = self.episodes.terminated | self.episodes.truncated
        return over

    def potentials(self, seats: Ints) -> Floats:
        """Each game's whole shaping potential, as `seats` see it."""
        return self._potentials(seats, bool(self.options.shaping_terms.named))

    def shaped(self, before: Floats, seats: Ints) -> Floats:
        """The shaping reward for the step from potentials `before` to now."""
        return self.options.discount * self.potentials(seats) - before

    def _run_and_pay(
        self, run: Callable[[Ints, Report], None], actions: Ints, report: Report
    ) -> None:
        playing, seats = ~self.over(), self.seats()
        before = self._potentials(seats, self._shapes_by_name) if self._shapes_in_python else None
        if self.options.reward_terms.functions:
            games = playing.nonzero()[0].astype(np.int64, copy=False)
            boards = self._boards_to_pay(games, seats)
            run(actions, report)
            self._pay_functions(games, boards, actions, seats, report)
        else:
            run(actions, report)
        if before is not None:
            gains = self.options.discount * self._potentials(seats, self._shapes_by_name) - before
            np.add(report.rewards, gains, out=report.rewards, where=playing)

    def _potentials(self, seats: Ints, with_names: bool) -> Floats:
        total = self._named_potentials(seats) if with_names else np.zeros(self.count, np.float64)
        for function, weight in self.options.shaping_terms.functions:
            boards = self._shaping_boards(seats)
            total = total + weight * terms.ask("shaping", function, self.count, boards)
        return np.where(self.episodes.terminated, 0.0, total)

    def _pay_functions(
        self, games: Ints, before: Array, actions: Ints, seats: Ints, report: Report
    ) -> None:
        """Pay those of `games` that made a legal move. `before` has a board for each of `games`."""
        unpaid = report.flags[ILLEGAL].take(games)
        if self.undo_action is not None:
            unpaid |= actions.take(games) == self.undo_action
        if np.count_nonzero(unpaid):
            games, before = games[~unpaid], before.compress(~unpaid, 0)
        if not len(games):
            return
        functions, paid = self.options.reward_terms.functions, np.zeros(len(games), np.float64)
        for function, weight in functions:
            # Each function gets arrays of its own, which it may keep or change.
            own_before = before.copy() if len(functions) > 1 else before
            info = self.info(report.masks.take(games, 0), *_columns(report, games))
            arguments = own_before, actions.take(games), self._boards_to_pay(games, seats), info
            paid += weight * terms.ask("reward", function, len(games), *arguments)
        _add_at(report.rewards, games, paid)
        if self.undo_action is not None:
            self._remember_pay(games, paid)


def _columns(report: Report, games: Ints) -> tuple[Bools, Ints]:
    """The flags and counts of `games`. NumPy is several times slower at taking columns."""
    flags = np.empty((len(report.flags), len(games)), np.bool_)
    counts = np.empty((len(report.counts), len(games)), np.int64)
    _take_columns(report.flags, games, flags)
    _take_columns(report.counts, games, counts)
    return flags, counts


@brief_kernel
def _take_columns(table: Array, columns: Ints, taken: Array) -> None:
    for row in span(0, len(table)):
        for place in span(0, len(columns)):
            taken[row, place] = table[row, unsigned(columns[place])]


@brief_kernel
def _add_at(totals: Floats, places: Ints, amounts: Floats) -> None:
    for j in span(0, len(places)):
        totals[unsigned(places[j])] += amounts[j]
