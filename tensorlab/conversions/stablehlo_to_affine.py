"""The `convert-stablehlo-to-affine` pass: the whole way from tensors to loops."""

from __future__ import annotations

from tensorlab.conversions.linalg_to_loops import SIMPLIFICATIONS, lowered, needs_loops, prepared
from tensorlab.conversions.stablehlo_to_linalg import convert_stablehlo_to_linalg
from tensorlab.ir import Module
from tensorlab.passes.cse import cse
from tensorlab.passes.linalg.fusion import fusion_rules
from tensorlab.rewrite import Log, rewrite_greedily


def convert_stablehlo_to_affine(module: Module, log: Log) -> Module:
    """Turns the ops on tensors into nests of `affine` loops over memrefs, which can be scheduled.

    It does the work of `convert-stablehlo-to-linalg`, `linalg-fuse-elementwise-ops` and
    `convert-linalg-to-affine-loops`, and also fuses paddings and the element-wise ops of `arith` and `math`. The
    `native` backend applies it to any tensors that it meets. The function takes and returns the same arrays as before.

    - A chain of element-wise ops becomes one nest. That includes ops of your own, and `chlo`'s `erf`, `erfc`, `square`,
      and trigonometric and hyperbolic functions.
    - `broadcast_in_dim`, `transpose`, `reshape`, `slice`, `reverse`, `pad`, `dynamic_slice`, `gather`, `iota` and
      `tensor.extract_slice` become subscripts in the nest that uses them.
    - `dot_general`, `convolution`, `reduce`, `reduce_window`, `scatter` and `select_and_scatter` become a nest that
      fills the result and one that updates it. A cumulative sum, product, maximum or minimum is one pass.
    - `concatenate`, `dynamic_update_slice` and the ops that read and write slices become copies. An element-wise part
      of a concatenation is computed in its place, and a roll of whole rows is only a subscript.
    - `sort` becomes `loop.sort` on each line, or a merge sort if the order is not NumPy's.
    - `cholesky`, `triangular_solve`, `custom_call @LuDecomposition` and `fft` become a `loop.routine`, and need no
      library. The first three work on 32 rows at a time, and LU pivots partially. The FFT is Stockham's if the length
      has no prime factor above 13, and otherwise Bluestein's. Its length must be a constant.
    - Constants become numbers or constant globals, calls and composites are inlined, and `while`, `if` and `case`
      become ops of `scf`.

    Any other op on tensors, such as `rng`, raises `UnsupportedError`. Elements may be integers, floats or complex
    numbers.

    A running sum loses the low bits of each term, so these nests sum 16-bit floats in `f32`, and long sums in `f64`. A
    sum is long if it has over 256 terms, or over 8,192 in a matrix product or a convolution. A sum of unknown length
    counts as long, except that a product of two matrices gets both nests and chooses when it runs. A loop that you
    wrote yourself keeps its order and its type.

    Sizes may be `?`, and those that must agree are then compared at run time. Only `slice`, `pad`, `convolution`,
    `reduce_window`, `select_and_scatter`, and a tensor that a loop carries or a branch returns need static shapes. The
    backend supplies those for tensor arguments.
    """
    if not any(map(needs_loops, module.ops)):
        return module
    module = prepared(module, log)
    if any(op.name == "loop.read_slice" for op in module.walk()):  # Whole-array Python reads an array at each mention.
        module = cse(module, log)
    module = convert_stablehlo_to_linalg(module, log)
    return lowered(rewrite_greedily(module, [*SIMPLIFICATIONS, *fusion_rules(module)], log), log)
