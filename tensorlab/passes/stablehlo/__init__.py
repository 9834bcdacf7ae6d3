"""Optimisations of StableHLO programs.

Each pass is a module. The others serve several passes:

- `layout_rules` builds and folds transposes, reshapes, slices and broadcasts. `views` reads a chain of them as strides.
- `products` reads a `dot_general` as an `einsum`, and `convolutions` takes a convolution apart.
- `parts`, `permuting` and `elementwise` do an op on a box of its operands, in another order, or in another shape.
- `constants` and `scales` find the work on weights that can be done once.
- `guards` says when a rewrite is allowed, and `sites` reads the option `at`.
"""
