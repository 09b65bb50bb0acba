"""Assembles ONNX graphs from timm's weights, in operators that OpenCV 4.6 can run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper, shape_inference

Weights = Mapping[str, np.ndarray]

INPUT = "image"
_OPSET, _IR_VERSION = 13, 7
_NORM_EPSILON = 1e-5  # PyTorch's

# MobileNetV3-Large (Howard and others, 2019, table 1). The weights' shapes tell the rest.
_STAGE_BLOCKS = 1, 2, 3, 4, 2, 3
_HALVING_STAGES = {1, 2, 3, 5}
_FIRST_HARD_SWISH_STAGE = 3
_TAPPED_STAGES = 2, 4  # the last at strides 8 and 16


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Weights, rounded: Callable = np.asarray) -> None:
        self.weights, self._rounded = weights, rounded
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def convolve(
        self, x: str, layer: str, norm: str | None = None, stride: int = 1, scale: float = 1
    ) -> str:
        """A convolution, with the batch normalisation after it and a factor folded in."""
        kernel = self.weights[f"{layer}.weight"]
        if norm:
            parts = "weight", "bias", "running_mean", "running_var"
            gain, bias, mean, variance = (self.weights[f"{norm}.{part}"] for part in parts)
            gain = gain / np.sqrt(variance + _NORM_EPSILON)
            kernel, bias = kernel * gain[:, None, None, None], bias - mean * gain
        else:
            bias = self.weights[f"{layer}.bias"]
        names = f"{layer}.kernel", f"{layer}.bias"
        for name, values in zip(names, (self._rounded(kernel * scale), bias * scale), strict=True):
            self._constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        outputs, inputs, side, _ = kernel.shape
        return self.apply(
            "Conv",
            x,
            *names,
            kernel_shape=[side] * 2,
            strides=[stride] * 2,
            pads=[side // 2] * 4,
            group=outputs if inputs == 1 else 1,
        )

    def to_bytes(self, side: int, outputs: Sequence[str]) -> bytes:
        """The graph takes one normalised RGB image, 1 × 3 × side × side."""
        image = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, 3, side, side])
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "network", [image], results, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        model = shape_inference.infer_shapes(model, strict_mode=True)  # OpenCV 4.6 needs them.
        return model.SerializeToString()


def mobilenet(graph: Graph) -> list[str]:
    """Add MobileNetV3-Large without its head, and return its feature maps at three strides."""
    x = _hard_swish(graph, graph.convolve(INPUT, "conv_stem", "bn1", stride=2))
    taps = []
    for stage, blocks in enumerate(_STAGE_BLOCKS):
        for place in range(blocks):
            x = _inverted_residual(graph, x, stage, place)
        if stage in _TAPPED_STAGES:
            taps.append(x)
    return [*taps, _hard_swish(graph, graph.convolve(x, "blocks.6.0.conv", "blocks.6.0.bn1"))]


def _inverted_residual(graph: Graph, x: str, stage: int, place: int) -> str:
    block = f"blocks.{stage}.{place}"
    activate = _hard_swish if stage >= _FIRST_HARD_SWISH_STAGE else _relu
    stride = 2 if place == 0 and stage in _HALVING_STAGES else 1
    if stage == 0:  # It has no expansion.
        y = activate(graph, graph.convolve(x, f"{block}.conv_dw", f"{block}.bn1"))
        return graph.apply("Add", graph.convolve(y, f"{block}.conv_pw", f"{block}.bn2"), x)
    y = activate(graph, graph.convolve(x, f"{block}.conv_pw", f"{block}.bn1"))
    y = activate(graph, graph.convolve(y, f"{block}.conv_dw", f"{block}.bn2", stride))
    if f"{block}.se.conv_reduce.weight" in graph.weights:  # squeeze and excite
        squeezed = graph.convolve(graph.apply("GlobalAveragePool", y), f"{block}.se.conv_reduce")
        # OpenCV takes any product with a hard sigmoid of slope 1/6 for a hard swish, which this is
        # not, so the slope goes into the weights.
        gates = graph.convolve(_relu(graph, squeezed), f"{block}.se.conv_expand", scale=1 / 6)
        y = graph.apply("Mul", y, graph.apply("HardSigmoid", gates, alpha=1.0, beta=0.5))
    y = graph.convolve(y, f"{block}.conv_pwl", f"{block}.bn3")
    return graph.apply("Add", y, x) if place else y


def _relu(graph: Graph, x: str) -> str:
    return graph.apply("Relu", x)


def _hard_swish(graph: Graph, x: str) -> str:
    return graph.apply("Mul", x, graph.apply("HardSigmoid", x, alpha=1 / 6, beta=0.5))
