"""Turn a finished run into its ID's pretrained agent: an ONNX file and a card.

    python examples/pack_pretrained.py runs/othello --result "points rate against mcts" 0.93 0.08

The card takes the command, seed, version, steps and time from the run. Its results are the first
and last points of the run's learning curve, and those that the flags add.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from grid_envs import pretrained, registry
from grid_envs.agents.onnx_evaluator import OnnxEvaluator
from grid_envs.core.envs.factory import make_options, make_vector
from grid_envs.evaluation import evaluate
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.runs import RunInfo, read_run
from grid_envs.sb3 import export_onnx
from grid_envs.support.files import replacing

MAX_TOTAL_BYTES = 10_000_000  # For the files of all IDs together.
# Smaller tensors cost little, and some must stay exact, such as a table that feeds an argmax.
MIN_HALVED_SIZE = 1024
MIN_AGREEMENT = 0.98  # The share of positions in which float16 must choose the same move.
MAX_VALUE_ERROR = 0.01  # In as many positions, and as a share of the largest value.
COMPARED_GAMES = 32
COMPARED_STEPS = 60


def main(arguments: Sequence[str] | None = None) -> None:
    args = parse_arguments(arguments)
    model = args.model or args.run
    run = read_run(args.run)
    if run.env_id not in registry.BUILT_IN_IDS:
        raise ValueError(f"{run.env_id} doesn't come with the package, so it can't have an agent")
    if run.left:
        raise ValueError(f"the run in {args.run} has not spent its budget: resume it first")
    command = args.command or command_without_folder(run)

    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "network.onnx")
        export_onnx(model, file)
        network = file.read_bytes()
        require_rules_of_id(network, run.env_id)
        if not args.float32:
            halved = with_float16_weights(network)
            require_alike(network, halved, run.env_id)
            network = halved
            file.write_bytes(network)
        results = [
            pretrained.Result(measure=measure, trained=float(trained), untrained=float(untrained))
            for measure, trained, untrained in args.result
        ]
        if args.untrained:
            results.append(measured(run.env_id, file, args.untrained, args.opponent, args.episodes))

    # A run's best/ and checkpoints have their own run.json, with the steps and time up to them.
    saved = read_run(model) if model.is_dir() else run
    results += curve_results(saved)
    if not results:
        raise ValueError("the run has no learning curve: give --result or --untrained")
    card = pretrained.Card(
        env_id=run.env_id,
        command=command,
        seed=run.seed,
        version=run.versions["grid-envs"],
        steps=saved.steps,
        seconds=round(saved.seconds, 1),
        results=results,
    )
    write(network, card)


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", type=Path, help="the folder of a finished run")
    parser.add_argument("--model", type=Path, help="the model to ship instead, such as RUN/best")
    parser.add_argument("--command", help="the command for the card, instead of the run's own")
    parser.add_argument(
        "--result",
        nargs=3,
        action="append",
        default=[],
        metavar=("MEASURE", "TRAINED", "UNTRAINED"),
        help="a result that was measured elsewhere; may be repeated",
    )
    parser.add_argument("--untrained", type=Path, help="evaluate this model beside the trained one")
    parser.add_argument("--opponent", default="greedy", help="for --untrained, if there is one")
    parser.add_argument("--episodes", type=int, default=1000, help="for --untrained")
    parser.add_argument("--float32", action="store_true", help="keep the weights as they are")
    return parser.parse_args(arguments)


def command_without_folder(run: RunInfo) -> str:
    """Return the run's command without `--out`, which names a folder on the trainer's machine."""
    if run.command is None:
        raise ValueError("the run doesn't say which command began it: give --command")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out")
    _, other_words = parser.parse_known_args(shlex.split(run.command))
    return shlex.join(other_words)


def require_rules_of_id(network: bytes, env_id: str) -> None:
    """Users get the network under the ID's own rules, so it must have learnt those."""
    provenance = OnnxEvaluator(network, env_id).provenance
    if provenance is None:
        raise ValueError("the network doesn't say what it was trained on")
    differing = provenance.differing_rules(make_options(env_id))
    if differing:
        raise ValueError(f"the network learnt another {', '.join(differing)} than {env_id} has")


def with_float16_weights(network: bytes) -> bytes:
    """Store the weights at half the size, each behind a Cast back to float32.

    A runtime folds the casts when it loads the file, so the arithmetic stays in float32.
    """
    model = onnx.load_model_from_string(network)
    casts = []
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype != np.float32 or weights.size < MIN_HALVED_SIZE:
            continue
        if np.abs(weights).max() > np.finfo(np.float16).max:
            continue
        name = tensor.name
        tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), f"{name}.float16"))
        casts.append(
            onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
        )
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    return content


def require_alike(original: bytes, halved: bytes, env_id: str) -> None:
    """Compare both networks' moves and values in games that the original plays."""
    reference = OnnxEvaluator(original, "the original")
    compared = OnnxEvaluator(halved, "the float16 copy")
    envs = make_vector(env_id, COMPARED_GAMES, opponent=None, autoreset_mode="SameStep")
    envs.reset(seed=0)
    engine = envs.engine
    observation = reference.check_fit(engine)
    player = EvaluatorAgent(reference, deterministic=False)
    player.seed(0)

    same_moves = []
    values = []
    value_errors = []
    for _ in range(COMPARED_STEPS):
        boards, masks = engine.observe(engine.every_game, observation)
        logits, exact_values = reference(boards, masks)
        other_logits, other_values = compared(boards, masks)
        moves = np.where(masks, logits, -np.inf).argmax(1)
        other_moves = np.where(masks, other_logits, -np.inf).argmax(1)
        same_moves.append(moves == other_moves)
        values.append(exact_values)
        value_errors.append(other_values - exact_values)
        envs.step(player.act(envs))

    agreement = np.mean(same_moves)
    # A few values jump, where rounding changes which cells a line network looks at.
    usual_error = np.quantile(np.abs(value_errors), MIN_AGREEMENT)
    value_error = usual_error / max(np.abs(values).max(), 1e-6)
    summary = f"the same move in {agreement:.2%} of positions, and values within {value_error:.3%}"
    if not (agreement >= MIN_AGREEMENT and value_error <= MAX_VALUE_ERROR):
        raise ValueError(f"float16 weights give only {summary}: give --float32")
    print(f"float16 weights give {summary}.")


def measured(
    env_id: str, trained: Path, untrained: Path, opponent: str, episodes: int
) -> pretrained.Result:
    """Evaluate both networks with no search, on the same seeds."""
    if make_options(env_id).players == 1:
        measure = f"mean score of {episodes:,} games"
        scores = [evaluate(env_id, model, episodes)["mean_score"] for model in (trained, untrained)]
    else:
        # Without an opening, two players that sample nothing would repeat one game.
        measure = f"points rate against {opponent} in {episodes:,} games with opening=2"
        evaluations = [
            evaluate(env_id, model, episodes, options={"opening": 2}, opponent=opponent)
            for model in (trained, untrained)
        ]
        scores = [evaluation["points_rate"] for evaluation in evaluations]
    return pretrained.Result(
        measure=f"{measure}, no search, seed 0",
        trained=round(scores[0], 4),
        untrained=round(scores[1], 4),
    )


def curve_results(run: RunInfo) -> list[pretrained.Result]:
    """Return the two ends of the learning curve, if it has a point from before any learning."""
    points = run.evaluations
    if len(points) < 2 or points[0]["steps"] != 0:
        return []
    result = pretrained.Result(
        measure=f"{run.measure}, on the run's learning curve",
        trained=round(points[-1]["value"], 4),
        untrained=round(points[0]["value"], 4),
    )
    return [result]


def write(network: bytes, card: pretrained.Card) -> None:
    env_id = card["env_id"]
    contents = {
        pretrained.FOLDER / f"{env_id}.onnx": network,
        pretrained.FOLDER / f"{env_id}.json": f"{json.dumps(card, indent=2)}\n".encode(),
    }
    others = [
        file
        for file in pretrained.FOLDER.iterdir()
        if file.suffix in (".onnx", ".json") and file not in contents
    ]
    total = sum(file.stat().st_size for file in others) + sum(map(len, contents.values()))
    if total > MAX_TOTAL_BYTES:
        raise ValueError(f"the agents would take {total:,} bytes, of at most {MAX_TOTAL_BYTES:,}")
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)
        print(f"Wrote {path} ({len(content):,} bytes).")
    print(f"All agents take {total:,} of {MAX_TOTAL_BYTES:,} bytes.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
