"""The passes that MLIR has for the `shape` dialect."""

from tensorlab.transforms.shape import constraints, lowering, outlining
