"""The passes that MLIR has for the `affine` dialect."""
