"""The scalar functions, which several dialects have ops for, and the means to write formulas of them.

- `table` has a `row` for each function. Ops, their derivatives and their translations follow from it.
- `primitives` builds the op that computes a row on one type of number.
- `ufuncs` makes each of NumPy's element-wise functions out of primitives.
- `symbols` gives those Python's operators, so that running a formula builds its ops.
"""
