"""Writes the trained network as the ONNX graph that the engine runs."""

import io
import tempfile
from pathlib import Path

import onnx
import onnxruntime
import torch
from network import Completion, enlarge
from torch import Tensor, nn
from verdict import verdict

OUTPUT_SIDE = 64
INPUTS = {
    "query_features": (1, 16, 16, 384),
    "matched_features": (1, 16, 16, 384),
    "best_match": (1, 1, 16, 16),
    "partial_map": (1, 1, 16, 16),
    "partial_mask": (1, 1, 16, 16),
    "match_cues": (1, 8, 16, 16),
    "feature_cues": (1, 8, 16, 16),
    "detail_cues": (1, 12, 16, 16),
    "query_texture": (1, 4, 32, 32),
    "matched_texture": (1, 4, 16, 16),
}


class Deployed(nn.Module):
    """Takes the engine's inputs, and gives the one map that the engine wants."""

    def __init__(self, network: Completion) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        query, matched, *planes, query_texture, matched_texture = inputs
        stages = self.network(query, matched, torch.cat(planes, 1), query_texture, matched_texture)
        first, second = ((coarse + fine) / 2 for coarse, fine in stages)
        return enlarge(verdict(first, second, planes[0], planes[1], query_texture), OUTPUT_SIDE).clamp(0, 1)


def export(network: Completion, path: Path) -> None:
    traced = io.BytesIO()
    torch.onnx.export(
        Deployed(network).eval(),
        tuple(torch.zeros(shape) for shape in INPUTS.values()),
        traced,  # type: ignore[arg-type]
        input_names=list(INPUTS),
        output_names=["quality_map"],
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
