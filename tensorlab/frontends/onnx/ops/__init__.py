"""The rows of the table of ops. Importing a file enters its own."""

from tensorlab.frontends.onnx.ops import elementwise, layers, reductions, shapes
from tensorlab.frontends.onnx.table import OPS

__all__ = ["OPS", "elementwise", "layers", "reductions", "shapes"]
