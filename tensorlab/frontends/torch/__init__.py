"""From a PyTorch model to an `nn` graph, through `torch.export`. Start at `importing.py`.

`exporting`, `structures` and `writes` get a graph from tensors to tensors. `reading` gives each of its nodes to a row
of `ops`, or else to `decomposing`. `errors` places PyTorch's exceptions in the model's source.
"""
