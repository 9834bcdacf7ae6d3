"""From an ONNX model to an `nn` graph. Start at `importing.py`.

`files` and `model` read the model as plain data, and `scopes` finds its layers. `engine` gives each node to its row of
`table`, which the files of `ops` fill, or else to the function that `schemas` has for it.
"""
