"""The turn machine: the step kernel of every `Game`.

After the caller's move it plays on, through chance and opponents' replies, until it is the
caller's turn again. When an `OUTSIDE` seat is due, the game is left `waiting`. The engine then asks
that seat's agent, and gives its move to the kernel as the game's next command.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, section, span, unsigned
from grid_envs.compiled.memory import clear_words, copy_bytes, fill_bytes, load_word
from grid_envs.core import episode
from grid_envs.core import position as at
from grid_envs.core.episode import IDLE, LOOK, RESTART, RESUME, Episodes, Report
from grid_envs.core.game import NO_MOVE
from grid_envs.core.position import ENDED, PHASE, TO_RESOLVE, TURN
from grid_envs.core.streams import below, draw, pick
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

# Rows of `Report.numbers`. The last two hold the bits of floats, and `PAID` has one a seat.
SEAT, WINNER, SCORE, PAID = range(4)

CALLER, OUTSIDE, RANDOM = range(3)  # Who plays a seat. Any other number is a method's frame.
RANDOM_SEAT = -1  # In `seating.seat`: each reset draws the caller's seat.
NOT_STARTED = -1

_DEALS_PER_LENGTH = 32  # After this many openings that ended the game, try one a move shorter.
_SPARE_DEALS = 1000
_MOST_REPLIES = 1_000_000

PROGRESS = np.dtype(
    [
        ("chance", "u8"),  # Chance's own stream at the start, from which a replay draws the same.
        ("moves", "i8"),  # How many have been made.
        ("start", "i8"),  # `moves` at the caller's first turn, and `NOT_STARTED` until then.
        # How many games this reset has dealt, negated after one of `starts`. 0 for a given one.
        ("deals", "i4"),
        ("seat", "i1"),  # The caller's.
        ("winner", "i1"),
        ("waiting", "?"),  # An opponent outside the kernel has to move.
        ("from_board", "?"),  # The first position was a user's, and not the game's own.
    ]
)


START = np.dtype(
    [
        ("moves_at", "i8"),  # Where its moves begin in `Batch.start_moves`,
        ("length", "i8"),  # how many there are,
        ("made", "i8"),  # and how many of them its position holds. With chance that is none.
        ("is_given", "?"),  # Else it stands for an ordinary deal.
        ("from_board", "?"),
    ]
)


class Batch(NamedTuple):
    """A row or entry for each of `n` games."""

    streams: Words  # For seats, openings and opponents.
    chances: Words  # For chance.
    progress: Array  # Of `PROGRESS`.
    positions: Bytes
    # The moves, int16 `(2, n, capacity)`. Each episode takes the other side, so that the last
    # one's are still there if its start fails.
    log: Array
    sides: Bytes
    potentials: Floats  # (n, players): of the named shaping terms
    paid: Floats  # (n, players): the last step's rewards, for the seats that the caller plays
    earned: Floats  # (n, players): what the rules have paid in this step
    rewards: Floats  # (n, players) scratch
    odds: Floats  # (n, outcomes) scratch
    origins: Bytes  # (n, width or 0): the first position of each game that is `from_board`
    first: Bytes  # The position that a game starts from,
    starts: Array  # unless it draws one of these, of `START`.
    start_positions: Bytes
    start_moves: Array  # int16


@kernel
def run(
    commands: Ints,
    report: Report,
    rules: Struct,
    seating: Struct,
    episodes: Episodes,
    batch: Batch,
    first: int,
    last: int,
) -> None:
    """Carry out one command in each game from `first` up to `last`."""
    for i in span(first, last):
        if commands[i] > LOOK:
            _carry_out(rules, seating, episodes, batch, i, commands[i])
    for i in span(first, last):  # Apart, these many writes don't hold up the moves' reads.
        progress, position = batch.progress[i], batch.positions[i]
        if commands[i] != IDLE and not progress.waiting:
            at.observe(rules, position, progress.seat, report.observations[i])
            mask = report.masks[i].ctypes.data
            if episodes.terminated[i]:
                fill_bytes(mask, 1, rules.actions)
            else:
                copy_bytes(mask, position.ctypes.data + rules.legal_at, rules.actions)
        report.numbers[SEAT, i], report.numbers[WINNER, i] = progress.seat, progress.winner
        report.numbers[SCORE, i] = load_word(position, at.HEADER // 8)
        for seat in range(rules.players):
            report.numbers[PAID + seat, i] = load_word(batch.paid[i], seat)
    episode.report_outcomes(episodes, report, first, last)


@kernel
def replay(
    rules: Struct,
    seating: Struct,
    episodes: Episodes,
    batch: Batch,
    i: int,
    origin: Bytes,
    moves: Ints,
) -> int:
    """Play `moves` from the position `origin`, as far as they are legal. Return how many were.

    Each of those is replaced by the seat that made it.
    """
    _begin(rules, seating, episodes, batch, i, origin)
    for made in range(len(moves)):
        if not at.legal(rules, batch.positions[i])[moves[made]]:
            return made
        seat = batch.positions[i, TURN]
        _move(rules, batch, i, moves[made])
        moves[made] = seat
    return len(moves)


@section
def _carry_out(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, command: int
) -> None:
    """Carry out a command, then play on until the caller or an outside opponent has to move."""
    progress, position = batch.progress[i], batch.positions[i]
    action, deal = NO_MOVE, False
    if progress.waiting:
        action, progress.waiting = command, False
    elif command == RESUME:
        progress.deals = 0
        progress.seat = position[TURN] if seating.seat == RANDOM_SEAT else seating.seat
    elif command == RESTART or episode.is_over(episodes, i):
        progress.deals, progress.seat, deal = 0, seating.seat, True
        batch.sides[i] ^= 1
        if seating.seat == RANDOM_SEAT:
            progress.seat = below(draw(batch.streams, i), rules.players)
    elif at.legal(rules, position)[command]:
        action = command
        episode.accept(seating, episodes, i, True)
        clear_words(batch.earned[i].ctypes.data, rules.players)
    else:
        episode.refuse(seating, episodes, i, seating.least_pay)
        if seating.illegal_ends and rules.players == 2:
            progress.winner = 1 - progress.seat
    if deal or not episodes.illegal[i]:
        _play_on(rules, seating, episodes, batch, i, action, deal)
    if not progress.waiting:
        _hand_back(rules, seating, episodes, batch, i)


@section
def _play_on(
    rules: Struct,
    seating: Struct,
    episodes: Episodes,
    batch: Batch,
    i: int,
    action: int,
    deal: bool,
) -> None:
    """Deal a new game or play `action`, if either is given, and then the kernel's own moves."""
    progress, position = batch.progress[i], batch.positions[i]
    for _ in range(_MOST_REPLIES):
        is_sound = True
        if deal:
            is_sound = _deal(rules, seating, episodes, batch, i)
        elif action != NO_MOVE:
            _move(rules, batch, i, action)
        ended = (position[PHASE] == ENDED) | (not is_sound)
        deal = ended and _is_dealing(progress)  # A start that decides the game is drawn again.
        action = NO_MOVE if ended else _automatic_move(rules, seating, batch, i)
        if action == NO_MOVE and not deal:
            progress.winner = position[at.WINNER]
            episode.finish_if(episodes, i, ended)
            return
    raise RulesError("play made a million moves without ending or giving the caller a turn")


@section
def _deal(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> bool:
    """Begin a new game. Say False if chance has made a move of its start illegal."""
    progress = batch.progress[i]
    progress.deals, progress.from_board = abs(progress.deals) + 1, False
    if progress.deals > _DEALS_PER_LENGTH * seating.opening + _SPARE_DEALS:
        raise RulesError(
            "play ends every game before the caller's first turn: change seat, opponent or starts"
        )
    if rules.outcomes:
        progress.chance = draw(batch.streams, i)
    if len(batch.starts):
        number = below(draw(batch.streams, i), len(batch.starts))
        if batch.starts[number].is_given:
            progress.deals = -progress.deals
            return _begin_at_start(rules, seating, episodes, batch, i, number)
    _begin(rules, seating, episodes, batch, i, batch.first)
    return True


@kernel
def _begin_at_start(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, number: int
) -> bool:
    progress, start, origin = batch.progress[i], batch.starts[number], batch.start_positions[number]
    _begin(rules, seating, episodes, batch, i, origin)
    if start.from_board:
        copy_bytes(batch.origins[i].ctypes.data, origin.ctypes.data, batch.origins.shape[1])
    moves = batch.start_moves[start.moves_at : start.moves_at + start.length]
    kept = min(start.made, batch.log.shape[2])
    copy_bytes(batch.log[batch.sides[i], i].ctypes.data, moves.ctypes.data, kept * moves.itemsize)
    progress.moves, progress.from_board = start.made, start.from_board
    for action in moves[start.made :]:
        if not at.legal(rules, batch.positions[i])[action]:
            return False
        _move(rules, batch, i, int64(action))
    if seating.seat == RANDOM_SEAT:
        progress.seat = batch.positions[i, TURN]
    return True


@inline
def _begin(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, origin: Bytes
) -> None:
    """Begin an episode from a position, with chance's first outcomes if it has any."""
    progress, position = batch.progress[i], batch.positions[i]
    episode.begin(episodes, i)
    copy_bytes(position.ctypes.data, origin.ctypes.data, len(origin))
    progress.moves, progress.start, batch.chances[i] = 0, NOT_STARTED, progress.chance
    if position[PHASE] == TO_RESOLVE:
        for _ in range(seating.start_chances):
            if position[PHASE] != ENDED:
                _draw_chance(rules, position, batch.chances[i:], batch.odds[i], batch.rewards[i])


@inline
def _move(rules: Struct, batch: Batch, i: int, action: int) -> None:
    """Make a legal move for the seat to move, and chance's if that follows."""
    progress, position, rewards = batch.progress[i], batch.positions[i], batch.rewards[i]
    if at.play(rules, position, action, rewards):
        _add(batch.earned[i], rewards)
    if progress.moves < batch.log.shape[2]:
        batch.log[unsigned(batch.sides[i]), i, unsigned(progress.moves)] = action
    progress.moves += 1
    if position[PHASE] == TO_RESOLVE:
        _draw_chance(rules, position, batch.chances[i:], batch.odds[i], rewards)
        _add(batch.earned[i], rewards)


@kernel
def _draw_chance(
    rules: Struct, position: Bytes, stream: Words, odds: Floats, rewards: Floats
) -> None:
    at.fill_odds(rules, position, odds)
    at.resolve(rules, position, at.draw_outcome(odds, draw(stream, 0)), rewards)


@inline
def _add(totals: Floats, amounts: Floats) -> None:
    for seat in span(0, len(totals)):
        totals[seat] += amounts[seat]


@inline
def _is_dealing(progress: Struct) -> bool:
    """Whether a reset that was given no position has yet to reach the caller's first turn."""
    return bool((progress.start == NOT_STARTED) & (progress.deals != 0))


@section
def _automatic_move(rules: Struct, seating: Struct, batch: Batch, i: int) -> int:
    """The next move if the kernel makes it. Else `NO_MOVE`, and `waiting` says who has to."""
    progress, position = batch.progress[i], batch.positions[i]
    turns = int64(position[TURN] - progress.seat)
    player = seating.players_after[turns + rules.players * (turns < 0)]
    if _is_dealing(progress) & (progress.deals > 0):
        length = seating.opening - progress.deals // _DEALS_PER_LENGTH
        player = seating.opener if progress.moves < length else player
    if player < RANDOM:
        progress.waiting = player == OUTSIDE
        return NO_MOVE
    word = draw(batch.streams, i)
    action = NO_MOVE if player == RANDOM else at.suggest(rules, player, position, word)
    return pick(at.legal(rules, position), word) if action == NO_MOVE else action


@section
def _hand_back(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Finish a reset, which pays nothing, or a step."""
    progress, position, ended = batch.progress[i], batch.positions[i], episodes.terminated[i]
    caller, stepped = int64(progress.seat), progress.start != NOT_STARTED
    plays_all = seating.players_after[1] == CALLER
    for seat in range(0 if plays_all else caller, rules.players if plays_all else caller + 1):
        if episodes.illegal[i]:
            pay = episodes.rewards[i] if seat == caller else rules.forfeit_share * ended
        else:
            pay = at.named_pay(rules, position, seat, batch.earned[i, seat], seat == caller)
        if rules.shaping_count:
            worth = at.potential(rules, position, seat)
            pay += episode.shaping(seating.gamma, batch.potentials[i, seat], worth, ended)
            batch.potentials[i, seat] = worth
        batch.paid[i, seat] = pay if stepped else 0.0
    episodes.rewards[i] = batch.paid[i, caller]
    if not stepped:
        progress.start = progress.moves
    if plays_all:
        progress.seat = position[TURN]
