"""Tiny networks that stand in for the pretrained ones."""

import dataclasses

import numpy as np
import onnx

from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE, Discount, Provenance


def linear_network(env_id, favourite, noise=0.0, **options):
    """An ONNX file's bytes. The network likes one action best, and values every position at 0."""
    game = make_options(env_id, **options)
    engine = make_engine(game)
    inputs = engine.box(game.observation).low.size
    actions = engine.action_count
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 18]>
        net (float[n, {inputs}] observation) => (float[n, {actions}] logits) {{
            logits = Gemm(observation, weights, bias)
        }}""")
    tensors = {
        "weights": np.random.default_rng(0).normal(0, noise, (inputs, actions)),
        "bias": np.eye(actions)[favourite],
    }
    for name, values in tensors.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    provenance = dataclasses.replace(Provenance.of(env_id, [game]), discount=Discount(1, "move"))
    model.metadata_props.add(key=PROVENANCE_ATTRIBUTE, value=provenance.text())
    return model.SerializeToString()
