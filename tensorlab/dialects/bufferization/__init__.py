"""The `bufferization` dialect: what stands between tensors and memrefs while MLIR turns the one into the other."""

from tensorlab.dialects.bufferization import ownership, tensors
from tensorlab.dialects.bufferization.dialect import bufferization
