"""Optimisations of StableHLO programs. Each module imported here registers one pass."""

from tensorlab.transforms.stablehlo import bf16, fold_layout, merge_dots, reorder_dots, simplify
