"""The `nn` dialect: the graph of a neural network. Each module declares one family of ops."""

from tensorlab.dialects._scalars.table import attach_rows
from tensorlab.dialects.nn import (
    backward,
    elementwise,
    fused,
    indexing,
    layout,
    norms,
    products,
    quantization,
    reductions,
    sampling,
    signals,
    sources,
)
from tensorlab.dialects.nn.dialect import nn

attach_rows(nn)
