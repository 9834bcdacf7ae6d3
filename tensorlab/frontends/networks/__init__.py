"""What the importers of PyTorch and ONNX share. Start at `staged.py`, then `graph.py`.

A `Staged` value is known at import, and then `folding` computes with it, or else is a tensor of the `Graph`. `layers`,
`windows`, `indexing`, `resizing`, `recurrent` and `control` spell the frameworks' ops on such values. At the end,
`weights` stores the weights and `tidying` recognises layers.
"""
