"""The dialect, the tensors that its ops take, and the way in which each op is declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from tensorlab import ir
from tensorlab.dialects.nn.attributes import SCALAR
from tensorlab.dialects.nn.text import SYNTAX, unknown_attribute
from tensorlab.ir import Dialect, IntegerType, Op, OpDecl, TensorType, Type, TypeConstraint, VerifyError

nn = Dialect(
    "nn",
    """The graph of a neural network: layers, their backward ops, and the tensor ops around them.

    Every op is written `nn.op operands {attributes} : result types`.

    - Result types may be left out, altogether or only for the statistics. `reshape`, `expand`, `cast`, `full`, `empty`
      and `random` need either their type or the attributes `shape` and `dtype`. `custom` needs its types. Indices are
      `i32` unless a wider type is written.
    - The statistics of softmax and the norms need no names: `%y = nn.layer_norm ...` will do for `%y, %mean, %rstd`.
    - Optional operands are told apart by type, then by order. `none` skips one: `nn.group_norm %x, none, %beta`.
    - Scalars follow the operands, as in `nn.mul %x, 0.5` and `nn.clamp %x, -inf, 6`, but `eps`, `scale` and `softcap`
      go in the braces. A scalar is converted to the tensor's dtype, so 2.5 is 2 beside integers. The right operand of a
      binary op, and the value of `where`, may also be a tensor of rank 0.
    - Ranges are written `{ranges = [1:4, :, 2:8:-2]}`. Dimensions after the last range are taken whole.
    - `stride`, `padding`, `dilation`, `kernel` and `size` take a list with a number for each spatial dimension, or one
      number for all. `array<i64: 1, 2>`, `dense<...>` and other integer widths are read too. `dim` and `axes` may count
      from the end.
    - Switches and keywords are written `{causal}`, `{align_corners = false}`, `{mode = cubic}`. In the generic form a
      keyword is a string.

    Tensors have static shapes, and hold `i1`, integers of 8 to 64 bits, `f16`, `bf16`, `f32` or `f64`. Operands that
    broadcast have equal ranks, and only a size of 1 stretches. A reduction along `dim` keeps that dimension, with size
    1. Softmax, the norms, the activations, sums and scatters compute in at least `f32` and round once, as do the sums
    in their gradients; statistics stay in that precision. An index out of range, even a negative one, and an integer
    division by zero raise `RunError` on every backend. Where an op selects the largest or smallest elements, NaN wins,
    and a tie goes to the lowest index.

    A backward op takes the gradient `g` of its forward op's result, and that op's attributes apart from `eps`.
    `tl.grad` uses the backward op where there is one, and otherwise other `nn` ops. It differentiates attention, grid
    sampling and a norm whose statistics are used through their parts, as `nn-decompose` gives them, and any StableHLO
    ops as JAX does. The gradients of `prod` and `cumprod` are right at zeros. The gradient's graph takes flat
    arguments, and has no calls, fused regions or drops. At 0, `leaky_relu` has the slope 1.
    """,
)
nn.make_constant = lambda builder, value, type: builder.constant(value, type, "stablehlo")

_KINDS = {"b": "booleans", "i": "integers", "f": "floats"}


def kind_of(type: Type) -> str:
    """`b`, `i` or `f` for the type's elements, or `?` if `nn` does not compute with them."""
    match element := type.scalar:
        case IntegerType(width=8 | 16 | 32 | 64, sign="" | "u"):
            return "i"
    return "b" if element is ir.i1 else "f" if element in (ir.f16, ir.bf16, ir.f32, ir.f64) else "?"


def tensor(kinds: str, rank: int | None = None) -> TypeConstraint:
    def accepts(type: Type) -> bool:
        return isinstance(type, TensorType) and type.is_static and kind_of(type) in kinds and rank in (None, type.rank)

    elements = " or ".join(_KINDS[kind] for kind in kinds)
    return TypeConstraint(f"a {f'{rank}-D ' if rank else ''}tensor of {elements} with a static shape", accepts)


ANY, NUMERIC, FLOAT, INTEGER, BOOL = map(tensor, ("bif", "if", "f", "i", "b"))
VECTOR, MATRIX, IMAGES = (tensor("f", rank) for rank in (1, 2, 4))

Operands = Mapping[str, TypeConstraint]
Inference = Callable[..., Any]
"""`infer(op, *types)` checks an op, and gives its result types. It takes a type for each declared operand."""

F = TypeVar("F", bound=Inference)


def declare(
    name: str,
    doc: str,
    operands: Operands,
    infer: Inference | None,
    attrs: Mapping[str, Any] | None = None,
    *,
    results: str | Operands = "y",
    traits: str = "pure",
    **rest: Any,
) -> OpDecl:
    """Declares an op. Each of `attrs` is a kind, or a kind and a default. `results` may be just their names."""
    given = attrs or {}
    kinds = {key: spec[0] if isinstance(spec, tuple) else spec for key, spec in given.items()}

    def inferred(op: Op) -> Any:
        for key in op.attrs:
            if key not in op.decl.attrs and "." not in key:
                raise VerifyError(unknown_attribute(op.decl, key))
        return infer(op, *by_slot(op, ir.types_of(op.operands))) if infer else None

    return nn.op(
        name,
        doc,
        operands=operands,
        results=dict.fromkeys(results.split(), ANY) if isinstance(results, str) else results,
        attrs=kinds,
        defaults={key.rstrip("?"): spec[1] for key, spec in given.items() if isinstance(spec, tuple)},
        traits=f"{traits} optional_in_order",
        syntax=SYNTAX,
        infer=inferred,
        scalars=[key.rstrip("?") for key, kind in kinds.items() if kind is SCALAR],
        **rest,
    )


def nn_op(name: str, operands: Operands, attrs: Mapping[str, Any] | None = None, **rest: Any) -> Callable[[F], F]:
    """`declare` as a decorator of the op's inference, whose docstring describes the op."""

    def decorate(infer: F) -> F:
        declare(name, infer.__doc__ or "", operands, infer, attrs, **rest)
        return infer

    return decorate


def by_slot(op: Op, items: Iterable[object]) -> list[Any]:
    """An item for each operand, as one for each declared operand: `None` if it is absent, a list if variadic."""
    rest = iter(items)
    groups = [[next(rest) for _ in group] for group in op.decl.operand_groups(op)]
    slots = zip(op.decl.operands, groups, strict=True)
    return [group if slot.arity == "*" else group[0] if group else None for slot, group in slots]
