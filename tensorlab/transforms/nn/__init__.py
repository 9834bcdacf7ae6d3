"""The passes on `nn` graphs."""

from tensorlab.transforms.nn import chains, decomposition, drops, fusion, quantization, recognition
