"""ONNX models from their text form, and ONNX Runtime as their oracle."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def model(text, opset=17, **weights):
    made = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]> {text}')
    made.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return made


def oracle(made, *args):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(made.SerializeToString() if isinstance(made, onnx.ModelProto) else made)
    results = session.run(None, {each.name: arg for each, arg in zip(session.get_inputs(), args, strict=True)})
    return results[0] if len(results) == 1 else results


def dense():
    """Two layers, with an open batch."""
    text = """dense (float[batch, 4] x) => (float[batch, 300] y) {
      ["/first/Gemm"] h = Gemm <transB = 1> (x, w, b)
      ["/first/Tanh"] t = Tanh (h)
      ["/last/MatMul"] y = MatMul (t, v)
    }"""
    return model(text, w=normal(3, 4), b=normal(3), v=normal(3, 300))
