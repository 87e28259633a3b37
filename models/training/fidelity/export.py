"""Writes the trained network as the ONNX graph that the engine runs."""

import io
import tempfile
from pathlib import Path

import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from .engine import CUE_SIDE, POOLED_SIDE
from .network import Refinement, fidelity


class Deployed(nn.Module):
    def __init__(self, network: Refinement) -> None:
        super().__init__()
        self.network = network

    def forward(self, fine: Tensor, *pooled: Tensor) -> Tensor:
        return fidelity(self.network(fine, torch.cat(pooled, 1)))


def export(network: Refinement, path: Path) -> None:
    cues, plane = network.cell.in_channels, (1, 1, POOLED_SIDE, POOLED_SIDE)
    inputs = {
        "pixel_cues": (1, cues, CUE_SIDE, CUE_SIDE),
        "pooled_cues": (1, cues, POOLED_SIDE, POOLED_SIDE),
        "quality_map": plane,
        "best_match": plane,
    }
    traced = io.BytesIO()
    torch.onnx.export(
        Deployed(network).eval(),
        tuple(torch.zeros(shape) for shape in inputs.values()),
        traced,  # type: ignore[arg-type]
        input_names=list(inputs),
        output_names=["fidelity_map"],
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
