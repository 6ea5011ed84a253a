"""Builds an int8 ONNX graph from BERT weights, so that embedding needs no deep-learning framework.

The graph encodes one unpadded text at a time. Activations are scaled by their own range, so in a batch
a text's vector would depend on its neighbours.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

CONTRIB = "com.microsoft"
# Seven bits: on x86 without VNNI, sums of eight-bit products saturate.
WEIGHT_RANGE = 63


def build(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    weights = load_file(source / "model.safetensors")
    # The word table is most of the model. Outside the graph it is memory-mapped, and only used rows are read.
    np.save(target / "words.npy", weights["embeddings.word_embeddings.weight"].astype(np.float16))
    positions = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    np.save(target / "positions.npy", positions)
    onnx.save(_Encoder(weights, config).model(), target / "encoder.onnx")
    shutil.copy(source / "tokenizer.json", target)


class _Encoder:
    def __init__(self, weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def model(self) -> onnx.ModelProto:
        hidden = self.normalise("embedded", "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            hidden = self.layer(hidden, f"encoder.layer.{number}")
        shape: list[int | str] = [1, "tokens", self.config["hidden_size"]]
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info("embedded", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(hidden, TensorProto.FLOAT, shape)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def layer(self, hidden: str, name: str) -> str:
        projections = [self.dense(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self.config["num_attention_heads"]
        attended = self.node("MultiHeadAttention", *projections, domain=CONTRIB, num_heads=heads)
        hidden = self.residual(hidden, attended, f"{name}.attention.output")
        widened = self.node("Gelu", self.dense(hidden, f"{name}.intermediate.dense"), domain=CONTRIB)
        return self.residual(hidden, widened, f"{name}.output")

    def residual(self, hidden: str, change: str, name: str) -> str:
        return self.normalise(self.node("Add", hidden, self.dense(change, f"{name}.dense")), name)

    def normalise(self, hidden: str, name: str) -> str:
        scale, shift = (self.constant(self.weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return self.node("LayerNormalization", hidden, scale, shift, epsilon=self.config["layer_norm_eps"])

    def dense(self, hidden: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"].T
        scales = np.abs(matrix).max(axis=0) / np.float32(WEIGHT_RANGE)
        rounded = np.round(matrix / scales).astype(np.int8)
        operands = rounded, scales, np.zeros(len(scales), np.int8), self.weights[f"{name}.bias"]
        return self.node("DynamicQuantizeMatMul", hidden, *map(self.constant, operands), domain=CONTRIB)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name
