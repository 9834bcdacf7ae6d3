"""What each ATen op becomes. An op without a row is replaced by PyTorch's own decomposition."""

from tensorlab.frontends.torch.ops import elementwise, indexing, layers, layout, reductions, windows
