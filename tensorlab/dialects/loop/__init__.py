"""The `loop` dialect: what FreeTensor's loop nests have, and MLIR's lack."""

from tensorlab.dialects.loop import facts, intrinsics, products, reductions, routines, slices, versions
from tensorlab.dialects.loop.dialect import loop
