"""The rows of the table of ops. Importing a file enters its own."""

from tensorlab.frontends.onnx.ops import (
    control,
    einsum,
    elementwise,
    indexing,
    layers,
    quantized,
    recurrent,
    reductions,
    resampling,
    runtime_fused,
    runtime_quantized,
    sequences,
    shapes,
    signals,
    windows,
)
from tensorlab.frontends.onnx.table import OPS as OPS
