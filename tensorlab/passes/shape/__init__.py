"""The passes on shapes: those that MLIR has for the `shape` dialect, and `specialize-shapes`."""
