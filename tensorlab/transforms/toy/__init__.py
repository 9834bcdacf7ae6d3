"""The passes on Toy: `shape_inference`, and then one of two conversions."""

from tensorlab.transforms.toy import shape_inference, to_affine, to_stablehlo
