"""Writes a trained network as the ONNX graph that the engine runs."""

import io
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import onnxruntime
import torch


def write_graph(
    network: torch.nn.Module, inputs: Mapping[str, tuple[int, ...]], outputs: list[str], path: Path
) -> None:
    traced = io.BytesIO()
    # Its constants do come from NumPy.
    warnings.simplefilter("ignore", torch.jit.TracerWarning)
    torch.onnx.export(
        network.eval(),
        tuple(torch.zeros(shape) for shape in inputs.values()),
        traced,  # type: ignore[arg-type]
        input_names=list(inputs),
        output_names=outputs,
        opset_version=17,
        dynamo=False,
    )
    # The basic level folds the exporter's shape arithmetic, and adds no operator of its own.
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        onnxruntime.InferenceSession(traced.getvalue(), options)
        graph = onnx.load(options.optimized_model_filepath).graph
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model)
    onnx.save(model, path)
