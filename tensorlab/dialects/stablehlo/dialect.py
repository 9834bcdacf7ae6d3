"""The dialect itself, and the types that its ops take."""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab.dialects.stablehlo.sizes import TensorDialect
from tensorlab.ir import (
    Block,
    ComplexType,
    FloatType,
    IntegerType,
    Op,
    OpDecl,
    Region,
    TensorType,
    TupleType,
    Type,
    TypeConstraint,
    UnsupportedError,
    Value,
    i1,
    index,
    op_decl,
)
from tensorlab.ir.types import OpaqueType

stablehlo = TensorDialect(
    "stablehlo",
    """Whole-tensor programs, as JAX emits them.

    It has every op that JAX emits, collectives included. It also has `map`, tuples, the batch norms, and the deprecated
    `dot` and `broadcast`, which `canonicalize` replaces.

    `infeed`, `outfeed`, `send`, `recv` and quantised types raise `UnsupportedError`. These are left out:
    `set_dimension_size`, `collective_reduce`, `async_start`, `async_done`, and the deprecated `einsum`, `unary_einsum`,
    `torch_index_select` and `cross-replica-sum`.
    """,
)
stablehlo.is_partial = True
stablehlo.left_out = ("set_dimension_size",)

RETURN = "stablehlo.return"
TOKEN = stablehlo.type("token")

TYPES = "attr-dict `:` functional-type(operands, results)"
"""How the text of most ops ends."""

KINDS = {"b": "booleans", "i": "signed integers", "u": "unsigned integers", "f": "floats", "c": "complex numbers"}
"""The kinds of element, by NumPy's letters for them. Unlike NumPy, `f` takes in bf16 and the 8-bit floats."""

ALL = "".join(KINDS)


def is_hlo(decl: OpDecl) -> bool:
    """Whether it is an op of StableHLO or of CHLO."""
    return decl.name.startswith(("stablehlo.", "chlo."))


def kind_of(type: Type) -> str:
    """The letter for the type's elements, or `?` if StableHLO has no such elements."""
    match element := type.scalar:
        case _ if element is i1:
            return "b"
        case IntegerType(width=2 | 4 | 8 | 16 | 32 | 64, sign="" | "u"):
            return element.sign or "i"
        case FloatType() | ComplexType() if element.storage is not None:
            return "f" if isinstance(element, FloatType) else "c"
    return "?"


def bit_width(type: Type) -> int:
    element = type.scalar
    if isinstance(element, ComplexType):
        return 2 * bit_width(element.part)
    assert isinstance(element, IntegerType | FloatType)
    return element.width


def returning(results: Iterable[Value], ops: Iterable[Op] = (), args: Iterable[Value] = ()) -> Region:
    """A region that takes these arguments, runs these ops, and returns these values."""
    return Region((Block((*ops, Op(op_decl(RETURN), tuple(results))), tuple(args)),))


def _refuse_quantised(element: Type) -> None:
    """These are valid StableHLO, so it would be wrong to say that the program is at fault."""
    if isinstance(element, OpaqueType) and element.text.startswith("!quant."):
        error = UnsupportedError(f"tensorlab does not support quantised types, such as {element}.")
        error.names_op = True
        raise error


def tensor(kinds: str = ALL, *, dynamic: bool = False) -> TypeConstraint:
    """Tensors of these kinds of element. Their rank is known, and so are their sizes unless `dynamic`."""
    *others, last = (KINDS[kind] for kind in kinds)
    elements = f"{', '.join(others)} or {last}" if others else last

    def accepts(type: Type) -> bool:
        _refuse_quantised(type.scalar)
        return (
            isinstance(type, TensorType) and (type.is_ranked if dynamic else type.is_static) and kind_of(type) in kinds
        )

    return TypeConstraint(f"a {'ranked' if dynamic else 'statically shaped'} tensor of {elements}", accepts)


def scalar(kinds: str = ALL) -> TypeConstraint:
    """StableHLO's scalars, which are tensors without dimensions."""
    any_shape = tensor(kinds)
    description = any_shape.description.replace("statically shaped", "0-dimensional")
    return TypeConstraint(
        description, lambda type: isinstance(type, TensorType) and not type.dims and any_shape.accepts(type)
    )


TENSOR = tensor()
SCALAR = scalar()
INDICES = tensor("iu", dynamic=True)
SIZES = TypeConstraint(
    "a statically shaped tensor of integers",
    lambda type: isinstance(type, TensorType) and type.is_static and (type.element is index or kind_of(type) in "iu"),
)

VALUE = tensor(dynamic=True)
"""A tensor whose sizes may be open."""

CARRIED = TypeConstraint(f"{VALUE.description}, or a token", lambda type: type is TOKEN or VALUE.accepts(type))
"""What control flow can carry."""


def _is_item(type: Type) -> bool:
    return all(map(_is_item, type.items)) if isinstance(type, TupleType) else CARRIED.accepts(type)


ITEM = TypeConstraint(f"{CARRIED.description}, or a tuple of them", _is_item)
