"""The built-in nets as standard float32 ONNX models. docs/python.md describes them."""

import json
from pathlib import Path

import numpy as np
from onnx import ModelProto

from zugzero.files import write_atomically
from zugzero.networks.dense.definition import NetworkDefinition
from zugzero.networks.dense.onnx_graph import FloatLayers, GraphValue
from zugzero.networks.dense.weights import get_latent_size
from zugzero.networks.family import get_family
from zugzero.networks.network import Net, get_embedding_tables
from zugzero.networks.onnx_builder import Axes, GraphBuilder
from zugzero.networks.sparse.inference import LEAK, MASKED_LOGIT
from zugzero.networks.support import TRANSFORM_EPSILON, Support

_WDL_VALUES = np.array([1, 0, -1], np.float32)


def _add_value_outputs(graph: GraphBuilder, net: Net, value: str) -> None:
    """`value` is [sample, 3] probabilities with a draw head, and otherwise [sample, 1]."""
    weights = _WDL_VALUES if net.architecture.draw_head else _WDL_VALUES[:1]
    graph.add_output("value", graph.add_node("MatMul", value, weights), [])
    if net.architecture.draw_head:
        graph.add_output("wdl", value, [3])


def _add_support_decoding(graph: GraphBuilder, support: Support, probabilities: str) -> str:
    """Add the nodes that compute `support.decode`."""
    add_node = graph.add_node
    means = add_node("MatMul", probabilities, support.atoms)
    if not support.is_transformed:
        return means
    shifted = add_node("Add", add_node("Abs", means), np.float32(1 + TRANSFORM_EPSILON))
    scaled = add_node("Mul", shifted, np.float32(TRANSFORM_EPSILON))
    square_root = add_node("Sqrt", add_node("Add", scaled, np.float32(0.25)))
    root = add_node("Div", shifted, add_node("Add", square_root, np.float32(0.5)))
    magnitude = add_node("Sub", add_node("Mul", root, root), np.float32(1))
    return add_node("Mul", magnitude, add_node("Sign", means))


def _add_dense_outputs(graph: GraphBuilder, net: Net, outputs: dict[str, GraphValue]) -> None:
    graph.add_output("policy_logits", outputs["policy"].name, [int(net.encoder.action_count)])
    if not net.architecture.dynamics:
        _add_value_outputs(graph, net, outputs["value"].name)
        return
    support = Support(net.architecture)
    for name in filter(outputs.__contains__, ("value", "reward")):
        graph.add_output(name, _add_support_decoding(graph, support, outputs[name].name), [])
    latent_name = "next_latent" if "reward" in outputs else "latent"
    latent_size = get_latent_size(net.architecture, net.encoder)
    graph.add_output(latent_name, outputs["latent"].name, [latent_size])
    if "extra_turn" in outputs:
        graph.add_output("extra_turn_logit", outputs["extra_turn"].name, [1])


def _create_definition(graph: GraphBuilder, net: Net) -> NetworkDefinition[GraphValue]:
    return NetworkDefinition(FloatLayers(graph, net.tensors), net.architecture, net.encoder)


def _build_dense_model(net: Net) -> ModelProto:
    graph, (*grid, channels) = GraphBuilder(), map(int, net.encoder.shape)
    observation = GraphValue(graph.add_input("observation", np.float32, [channels, *grid]))
    _add_dense_outputs(
        graph, net, _create_definition(graph, net).run_initial_inference(observation)
    )
    return graph.build_model(net.architecture.kind, {"game": net.game.name})


def _build_dynamics_model(net: Net) -> ModelProto:
    graph, latent_size = GraphBuilder(), get_latent_size(net.architecture, net.encoder)
    latent = GraphValue(graph.add_input("latent", np.float32, [latent_size]))
    action = GraphValue(graph.add_input("action", np.int64, []))
    outputs = _create_definition(graph, net).run_recurrent_inference(latent, action)
    _add_dense_outputs(graph, net, outputs)
    return graph.build_model("dynamics", {"game": net.game.name})


def _build_sparse_model(net: Net) -> ModelProto:
    graph, tensors = GraphBuilder(), net.tensors
    add_node, tables = graph.add_node, get_embedding_tables(net.rules, net.architecture)

    def add_embedding_sum(table: str, indices: str, axis: int) -> str:
        feature_sets, width = tables[table]
        parts = [tensors[f"{table}.{feature_set.name}"] for feature_set in feature_sets]
        rows = np.vstack([*parts, np.zeros(width, np.float32)])  # index -1 selects the zero row
        return add_node(
            "ReduceSum", add_node("Gather", rows, indices), np.array([axis]), keepdims=0
        )

    def add_clipped_units(table: str, minimum: float) -> str:
        sums = add_node("Add", add_embedding_sum(table, features, 1), tensors[f"{table}_bias"])
        return add_node("Clip", sums, np.float32(minimum), np.float32(1))

    features = graph.add_input("features", np.int64, ["feature"])
    move_axes: Axes = ["move", len(tables["moves"][0])]
    move_features = graph.add_input("move_features", np.int64, move_axes)

    policy_units = add_node("Unsqueeze", add_clipped_units("policy", -1), np.array([1]))
    products = add_node("Mul", add_embedding_sum("moves", move_features, 2), policy_units)
    logits = add_node("ReduceSum", products, np.array([2]), keepdims=0)
    first_rows = add_node("Gather", move_features, np.int64(0), axis=2)
    is_padding = add_node("Less", first_rows, np.int64(0))
    logits = add_node("Where", is_padding, np.float32(MASKED_LOGIT), logits)
    graph.add_output("policy_logits", logits, ["move"])

    value_units = add_clipped_units("value", 0)
    squares = add_node("Mul", value_units, value_units)
    hidden = add_node("Gemm", squares, tensors["hidden_weight"], tensors["hidden_bias"])
    hidden = add_node("LeakyRelu", hidden, alpha=LEAK)
    value = add_node("Gemm", hidden, tensors["output_weight"], tensors["output_bias"])
    activation = "Softmax" if net.architecture.draw_head else "Tanh"
    _add_value_outputs(graph, net, add_node(activation, value))

    set_sizes = {
        name: json.dumps({feature_set.name: feature_set.size for feature_set in tables[table][0]})
        for name, table in {"features": "value", "move_features": "moves"}.items()
    }
    return graph.build_model("sparse", {"game": net.game.name, **set_sizes})


def export_network(net: Net, path: Path) -> list[Path]:
    """Write `net` to `path`, and MuZero's dynamics function beside it. Return the paths."""
    is_sparse = get_family(net.architecture).is_inline
    models = {path: _build_sparse_model(net) if is_sparse else _build_dense_model(net)}
    if net.architecture.dynamics:
        models[path.with_suffix(".dynamics.onnx")] = _build_dynamics_model(net)
    for model_path, model in models.items():
        write_atomically(model_path, model.SerializeToString())
    return list(models)
