"""Nim's step kernel."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core import episode, turns
from grid_envs.core.streams import below, draw
from tests.nim.rules import take

SEAT, WINNER = range(2)  # Rows of `Report.counts`.


class Batch(NamedTuple):
    streams: np.ndarray
    boards: np.ndarray
    moves: np.ndarray  # Every stick chosen so far.
    counts: np.ndarray  # How many those are.
    turns: np.ndarray
    seats: np.ndarray
    winners: np.ndarray
    waiting: np.ndarray


@inline
def begin(rules, first_board, episodes, batch, i):
    episode.begin(episodes, i)
    for cell in range(len(first_board)):
        batch.boards[i, cell] = first_board[cell]
    batch.counts[i], batch.turns[i], batch.winners[i] = 0, 0, turns.NOBODY
    batch.seats[i] = rules.seat
    if rules.seat == turns.RANDOM_SEAT:
        batch.seats[i] = below(draw(batch.streams, i), 2)


@inline
def move(rules, episodes, batch, i, stick):
    if take(batch.boards[i], rules.cols, stick):
        batch.winners[i] = batch.turns[i]
        episode.finish_if(episodes, i, True)
    batch.moves[i, batch.counts[i]] = stick
    batch.counts[i] += 1
    batch.turns[i] = 1 - batch.turns[i]


@inline
def obey(rules, first_board, episodes, batch, i, command):
    if batch.waiting[i]:  # The command is the opponent's reply.
        move(rules, episodes, batch, i, command)
    elif command == episode.RESTART or episode.is_over(episodes, i):
        begin(rules, first_board, episodes, batch, i)
    elif batch.boards[i, command]:
        episode.accept(rules, episodes, i, True)
        move(rules, episodes, batch, i, command)
    else:
        episode.refuse(rules, episodes, i)
        if rules.illegal_ends:
            batch.winners[i] = 1 - batch.seats[i]
        return
    ended = episodes.terminated[i]
    if batch.counts[i] > batch.seats[i]:  # The caller has moved, so this is no reset.
        episodes.rewards[i] = turns.pay(rules, ended, batch.winners[i], batch.seats[i])
    if rules.players_after[1] == turns.CALLER:  # There is no opponent.
        batch.seats[i] = batch.turns[i]
    batch.waiting[i] = batch.turns[i] != batch.seats[i] and not ended


@kernel
def run(rules, first_board, episodes, batch, commands, report, first, last):
    waiting = 0
    for i in range(first, last):
        if commands[i] > episode.LOOK:
            obey(rules, first_board, episodes, batch, i, commands[i])
        for cell in range(len(first_board)):
            report.observations[i, cell] = report.masks[i, cell] = batch.boards[i, cell]
        report.counts[SEAT, i], report.counts[WINNER, i] = batch.seats[i], batch.winners[i]
        waiting += batch.waiting[i]
    episode.report_episodes(episodes, report, first, last)
    return waiting
