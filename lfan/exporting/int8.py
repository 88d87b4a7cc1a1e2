"""Making a graph multiply in eight bits, with the care that `features/extractors/int8.py` takes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lfan.inference.export_format import PROBE, PROBE_SIDE


def quantize(file: Path) -> None:
    """Beside it goes a probe, which multiplies the largest levels, to show whether a processor can."""
    onnx.save(_quantized(model := onnx.load(file)), file)
    ones = numpy_helper.from_array(np.ones((PROBE_SIDE, PROBE_SIDE), np.float32), "ones")
    given, made = ([helper.make_tensor_value_info(it, ones.data_type, ones.dims)] for it in ("given", "made"))
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["given", "ones"], ["made"])], "probe", given, made, [ones]
    )
    probe = helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import[:-1])
    onnx.save(_quantized(probe), file.with_name(PROBE))


def _quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each product of tokens with a matrix of weights. Each token is rounded within its own range."""
    weights, nodes = {each.name: each for each in model.graph.initializer}, []
    constants = {"int8.last_axis": np.array([-1]), "int8.least": np.array(1e-12, np.float32)}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights and len(weights[node.input[1]].dims) == 2:
            matrix = numpy_helper.to_array(weights[name := node.input[1]])
            scales = np.abs(matrix).max(axis=0).clip(min=1e-12) / 127
            constants |= {
                f"{name}.levels": (matrix / scales).round().astype(np.int8),
                f"{name}.scales": scales,
            }
            constants[f"{name}.zero"] = np.array(0, np.int8)  # its own, since the runtime may replace it
            nodes += _product(node.input[0], name, node.output[0])
        else:
            nodes.append(node)
    weights |= {name: numpy_helper.from_array(it, name) for name, it in constants.items()}
    used, graph = {name for node in nodes for name in node.input}, model.graph
    kept = [each for name, each in weights.items() if name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def _product(tokens: str, matrix: str, result: str) -> list[onnx.NodeProto]:
    """ONNX Runtime rounds a whole tensor within one range, so each token is first brought to the same."""
    sizes, largest, scale, even, product = (f"{result}.{step}" for step in range(5))
    inputs = [even, f"{matrix}.levels", f"{matrix}.scales", f"{matrix}.zero"]
    return [
        helper.make_node("Abs", [tokens], [sizes]),
        helper.make_node("ReduceMax", [sizes, "int8.last_axis"], [largest]),
        helper.make_node("Max", [largest, "int8.least"], [scale]),
        helper.make_node("Div", [tokens, scale], [even]),
        helper.make_node("DynamicQuantizeMatMul", inputs, [product], domain="com.microsoft"),
        helper.make_node("Mul", [product, scale], [result]),
    ]
