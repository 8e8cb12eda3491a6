"""Learn an in-a-row game as AlphaZero does: from nothing but its own searched games.

With no arguments it trains on 15×15 Gomoku for 30 minutes, on two cores. Others learn sooner:
  --env TicTacToe-v0 --minutes 0.5
  --env MultiTicTacToe-v0 --minutes 1.5
The run folder plays by itself, and far better with a search: `--agent mcts:model=DIR`.
"""

import copy
import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO

from grid_envs import agents, runs
from grid_envs.evaluation import evaluate
from grid_envs.planning import Simulator, search
from grid_envs.sb3 import LinePolicy, checked_device, make_vec_env, resume_model, save_model
from grid_envs.ui import watch

GAMES = 256  # Played side by side, so that the network sees batches of this size.
MOVES = 8  # In each game, before the players get the newest weights.
SIMULATIONS = 32
LONGEST_OPENING = 6  # Games begin with up to this many random moves.
DISCOUNT = 0.99  # A quick win is better than a slow one.
TRACE = 0.8  # How far a value target follows the game as it went, rather than the search's value.
REPLAY = 100_000  # Positions kept to learn from.
BATCH = 256
REUSE = 10  # How many times a position is learnt from, on average.
LEARNING_RATE = (3e-3, 1e-4)  # Falls linearly over the run.

Array = NDArray[Any]


class Examples(NamedTuple):
    """Positions, with what the network should say about them."""

    observations: Array
    masks: Array
    policies: Array
    values: Array  # For each seat, from the one to move on.


def predict(network: LinePolicy, observations: Array, masks: Array) -> tuple[Array, Array]:
    with torch.inference_mode():
        logits, values = network.score_seats(torch.as_tensor(observations, device=network.device))
    return logits.cpu().numpy(), values.cpu().numpy()


class SelfPlay:
    """Games in which a search plays every seat. A new one takes the place of each that ends."""

    def __init__(self, sim: Simulator, run: runs.Run, rng: np.random.Generator) -> None:
        self.sim, self.rng, self.results = sim, rng, run.results
        openings = []
        for length in range(min(LONGEST_OPENING, run.game.cells // 3) + 1):
            dealer = Simulator(run.info.env_id, **dataclasses.asdict(run.game), opening=length)
            openings.append(dealer.initial(2000, seed=int(rng.integers(2**32))))
        self.openings = sim.concatenate(openings)
        self.states = self.openings[rng.integers(len(self.openings), size=GAMES)]

    def play(self, network: LinePolicy) -> Examples:
        sim, rng, history = self.sim, self.rng, []
        guide = functools.partial(predict, network)
        for _ in range(MOVES):
            states, seed = self.states, int(rng.integers(2**32))
            found = search(
                sim, states, guide, SIMULATIONS, seed=seed, explore=True, discount=DISCOUNT
            )
            self.states, rewards = sim.step(states, found.actions)
            over = sim.terminated(self.states)
            history.append((states, found, rewards, over))
            self.results += np.count_nonzero(sim.boards(self.states[over]), axis=(1, 2)).tolist()
            self.states[over] = self.openings[rng.integers(len(self.openings), size=over.sum())]

        # Going backwards, blend each seat's return with what the search expected at each move.
        examples, returns, trace = [], np.zeros((GAMES, sim.players)), 0.0
        for states, found, rewards, over in reversed(history):
            turn_order = (sim.seats(states)[:, None] + np.arange(sim.players)) % sim.players
            returns = rewards + DISCOUNT * returns * ~over[:, None]
            values = np.take_along_axis(returns, turn_order, 1)
            correction = (1 - trace) * (found.values - values[:, 0])
            values[:, 0] += correction
            values[:, 1:] -= correction[:, None] / (sim.players - 1)
            np.put_along_axis(returns, turn_order, values, 1)
            trace = TRACE
            targets = found.policy.astype(np.float32), values.astype(np.float32)
            examples.append(Examples(sim.observe(states), sim.masks(states), *targets))
        return Examples(*map(np.concatenate, zip(*examples, strict=True)))


class Learner:
    """Keeps the latest examples, and fits the network to random batches of them."""

    def __init__(self, network: LinePolicy, sim: Simulator, rng: np.random.Generator) -> None:
        self.network, self.symmetries, self.rng = network, sim.symmetries, rng
        self.replay: Examples | None = None
        self.seen = 0

    def remember(self, examples: Examples) -> None:
        if self.replay is None:
            self.replay = Examples(*(np.zeros((REPLAY, *e.shape[1:]), e.dtype) for e in examples))
        places = (self.seen + np.arange(len(examples.values))) % REPLAY
        for column, new in zip(self.replay, examples, strict=True):
            column[places] = new
        self.seen += len(places)

    def learn(self, rate: float) -> None:
        if self.replay is None:
            return
        self.network.optimizer.param_groups[0]["lr"] = rate
        for _ in range(REUSE * GAMES * MOVES // BATCH):
            # Early examples come from much weaker play, so the window begins small and grows.
            window = min(self.seen, REPLAY, GAMES * MOVES + self.seen // 3)
            places = (self.seen - 1 - self.rng.integers(window, size=BATCH)) % REPLAY
            self.update(Examples(*(column[places] for column in self.replay)))

    def update(self, batch: Examples) -> None:
        network, turn = self.network, self.symmetries[self.rng.integers(len(self.symmetries))]
        turned = turn.observations(batch.observations), turn.masks(batch.masks)
        observations, masks, policies, values = (
            torch.as_tensor(array, device=network.device)
            for array in (*turned, turn.masks(batch.policies), batch.values)
        )
        logits, guesses = network.score_seats(observations)
        policy_loss = torch.nn.functional.cross_entropy(logits.masked_fill(~masks, -1e4), policies)
        value_loss = torch.nn.functional.mse_loss(guesses, values)
        network.optimizer.zero_grad()
        torch.autograd.backward(policy_loss + 2 * value_loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        network.optimizer.step()


def train(run: runs.Run) -> None:
    env_id, rules = run.info.env_id, dataclasses.asdict(run.game)
    sim, device = Simulator(env_id, **rules), checked_device(run.device)

    # MaskablePPO does no learning here. It is the file format that every tool can open.
    env, gamma = make_vec_env(env_id, 1, **rules), DISCOUNT**sim.players  # For a whole round.
    model = MaskablePPO(LinePolicy, env, gamma=gamma, seed=run.seed, device=device)
    resume_model(model, run)
    network = model.policy
    assert isinstance(network, LinePolicy)

    games_rng, batches_rng = np.random.default_rng(run.seed).spawn(2)
    self_play, learner = SelfPlay(sim, run, games_rng), Learner(network, sim, batches_rng)
    player, steps = copy.deepcopy(network), run.info.steps

    # One core learns while the other plays. They meet only between rounds, so seeded runs repeat.
    torch.set_num_threads(1)
    with (
        run.training("mean game length", lambda: save_model(model, run.path)) as go_on,
        ThreadPoolExecutor(1) as other_core,
    ):
        while go_on(steps):
            rate = LEARNING_RATE[1] + (LEARNING_RATE[0] - LEARNING_RATE[1]) * run.remaining
            learning = other_core.submit(learner.learn, rate)
            examples = self_play.play(player)
            learning.result()
            learner.remember(examples)
            player.load_state_dict(network.state_dict())
            steps += len(examples.values)


def main() -> None:
    parser = runs.argument_parser(__doc__, name="alphazero", env="Gomoku-v0", minutes=30)
    parser.set_defaults(episodes=100)
    args = parser.parse_args()
    # Random openings vary the final games. In tic-tac-toe, they would decide them.
    openings = {} if args.env == "TicTacToe-v0" else {"opening": 2}
    run = runs.Run.start(args, runs.IN_A_ROW, lambda _: openings)
    env_id, options = run.info.env_id, run.info.env_options
    if {"reward", "shaping"} & options.keys():
        raise ValueError("this script learns from wins and losses: leave out reward and shaping")

    train(run)

    agent = agents.make("mcts", gym.make(env_id, **options), model=run.path, simulations=800)
    strongest = "perfect" if run.game.cells == 9 else "search"
    rival = options.get("opponent", strongest if run.game.players == 2 else "greedy")
    result = evaluate(env_id, agent, opponent=rival, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed, seat = game["seed"], game["seat"]
    watch(env_id, agent, seed, seat=seat, options=options, opponent=rival, every_frame=False)
    print(result)
    seats = ["human"] + [f"mcts:model={run.typed_path}"] * (run.game.players - 1)
    print("\nPlay against it:", run.command("play", "--seats", ",".join(seats)))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()
