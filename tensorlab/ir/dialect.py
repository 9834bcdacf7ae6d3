"""Dialects, and the registry through which their names resolve."""

from __future__ import annotations

import re
import sys
from collections import UserDict
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from tensorlab.ir.attr_kinds import NAMED_KINDS, Flag, KindLike, as_kind
from tensorlab.ir.attributes import Attribute
from tensorlab.ir.constraints import ConstraintLike, as_constraint
from tensorlab.ir.context import Context
from tensorlab.ir.declaration import SEGMENTS, Arity, AttrSlot, Meaning, OpDecl, RegionSlot, ValueSlot
from tensorlab.ir.dialect_attrs import DialectAttrKind
from tensorlab.ir.display import TypesLike
from tensorlab.ir.errors import Error, suggestion
from tensorlab.ir.host import host
from tensorlab.ir.interfaces import Interface
from tensorlab.ir.machine import Array, Machine
from tensorlab.ir.nodes import Op
from tensorlab.ir.traits import EFFECTS, IMPLIED_TRAITS, TRAITS
from tensorlab.ir.types import DialectType, Type
from tensorlab.ir.values import Value

_PACKAGE = "tensorlab.dialects"
_NAME = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_dialects: dict[str, Dialect] = {}
_JAX: Interface[Meaning] = Interface("meaning on JAX")

Kind = TypeVar("Kind", bound=DialectAttrKind)


class _Passes(UserDict[str, Any]):
    def __setitem__(self, name: str, pipeline: Any) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
            raise Error(f"a pass's name is a word such as 'lower-poly', which can also be a flag, not {name!r}.")
        if name in host().passes:
            raise Error(f"'{name}' is one of tensorlab's own passes: choose another name.")
        for dialect in list(_dialects.values()):  # As with a dialect's name, the latest definition counts.
            dialect.passes.pop(name, None)
        self.data[name] = pipeline


class Dialect:
    """A named family of ops, types and rules.

    Creating one registers it in place of any earlier dialect of that name, so a cell that defines
    a dialect can run again. Modules made earlier keep the declarations that they were made with.

    If an op is `pure`, and is `elementwise` or takes only scalars, then `vectorize-loops`, the `native` backend and
    `tl.grad` call its `run` on symbols, which build `arith` and `math` ops with NumPy's rules for dtypes. The op can
    then stand in a loop, a schedule or a graph, and has derivatives of any order. It may have several results.

    On symbols, `run` may use the operators, `x.dtype`, `x.astype`, the op's attributes and `machine.fail_if`. From
    `machine.xp` it may use the element-wise functions that Python kernels may, those of the `math` dialect such as
    `erf` and `rsqrt`, conversions such as `float32(x)`, and `where`, `select`, `clip`, `logaddexp`, `zeros_like`,
    `ones_like` and `full_like`. It cannot test a value with Python's `if`, or pass one to Python's `math`: that raises
    an `UnsupportedError` which gives the cause.

    At a tie, `maximum` and `minimum` give the gradient to their first operand, except in a StableHLO graph, where the
    two share it.
    """

    def __init__(self, name: str, doc: str = "") -> None:
        if not isinstance(name, str) or not name.isidentifier() or not name.isascii():
            raise Error(f"a dialect's name is one word, such as 'my_ops', not {name!r}.")
        # Ours register while their module is being imported. At any other time the name is taken.
        if name in host().dialects and (name in _dialects or f"{_PACKAGE}.{name}" not in sys.modules):
            raise Error(f"'{name}' is one of tensorlab's own dialects: choose another name.")
        self.name, self.doc = name, doc
        self.ops: dict[str, OpDecl] = {}
        self.types: dict[str, Callable[[DialectType], object] | None] = {}
        self.type_readers: dict[str, Callable[[str], Type]] = {}
        """For the types whose parameters are not attributes: each reads the text between its `<` and `>`."""
        self.attributes: dict[str, DialectAttrKind] = {}
        self.is_partial: bool = name not in host().dialects
        """Whether a dialect of this name elsewhere may have more ops, which are then kept as they are written."""
        self.left_out: Collection[str] = ()
        """Ops that it has elsewhere. They are kept even if it is not partial, or if they look like slips for ours."""
        self.rules: list[Any] = []
        """The rules that `canonicalize` applies."""
        self._passes = _Passes()
        self.make_constant: Callable[..., Value | None] | None = None
        """`make_constant(builder, value, type)` builds a constant, or declines. The default is `arith.constant`."""
        self.make_cast: Callable[..., Value] | None = None
        """`make_cast(builder, value, type)` converts, where inlining a call of this dialect meets a mismatch."""
        self.from_python: Callable[[Array, Type], object] | None = None
        """Checks and converts what a caller passes for one of the dialect's types."""
        self.to_python: Callable[[Machine, Array, Type], object] | None = None
        """Gives a result of one of the dialect's types as the caller gets it."""
        self.verify_attribute: Callable[[Op, str], object] | None = None
        """Checks an attribute whose name starts with the dialect's, on any op."""
        self.verify_argument_attribute: Callable[[str, Attribute], object] | None = None
        """The same for an attribute of a function's argument."""
        _dialects[name] = self

    def __repr__(self) -> str:
        return f"<Dialect {self.name}: {', '.join(self.ops) or 'no ops'}>"

    def __reduce__(self) -> tuple[object, ...]:
        return find_dialect, (self.name,)

    @property
    def passes(self) -> MutableMapping[str, Any]:
        """Pipelines by name. `tl.apply`, cells, the playground and the command line then take them as passes.

        A name is made of letters, digits, `-` and `_`, and cannot be that of a built-in pass. If it is given again, in
        any dialect, the latest definition counts. A trace shows each step of the pipeline.
        """
        return self._passes

    @passes.setter
    def passes(self, pipelines: Mapping[str, Any]) -> None:
        if not isinstance(pipelines, Mapping):
            raise Error(f"a dialect's passes are a dict: write {self.name}.passes['lower-{self.name}'] = pipeline.")
        self._passes = _Passes(dict(pipelines))

    def find(self, name: str) -> OpDecl | None:
        """The declaration for an op's full name."""
        return self.ops.get(name.partition(".")[2])

    def op(
        self,
        name: str,
        doc: str = "",
        *,
        operands: Mapping[str, ConstraintLike] | None = None,
        results: Mapping[str, ConstraintLike] | None = None,
        attrs: Mapping[str, KindLike] | None = None,
        defaults: Mapping[str, object] | None = None,
        regions: Mapping[str, str | None] | None = None,
        successors: Mapping[str, str | tuple[str, str] | None] | None = None,
        traits: str = "",
        effects: Mapping[str, str] | None = None,
        parents: Sequence[str] = (),
        syntax: object = None,
        infer: Callable[[Op], TypesLike | None] | None = None,
        verify: Callable[[Op], object] | None = None,
        verify_in: Callable[[Op, Context], object] | None = None,
        run: Meaning | None = None,
        safe: Callable[..., bool] | None = None,
        scalars: Sequence[str] = (),
        ranges: Sequence[str] = (),
    ) -> OpDecl:
        """Declares an op. In the names of its parts, a final `?` means optional and `*` means any number.

        Args:
            operands, results: For each name, a type, a constraint such as `"float-like"`, or alternatives such as
                `"float | index"`.
            attrs: For each name, a kind such as `"i64"`, or a list of keywords to choose from. `defaults` gives values
                to some, which makes them optional.
            regions: For each name, the op that ends its single block, or `None` for any blocks.
            successors: For each name, the group of operands that is passed to that block. The last may be any number of
                blocks, given a pair: the group, and the attribute that says how many of it go to each block.
            traits: Names separated by spaces. An op with no `effects`, and none of `pure`, `may_trap` and `recursive`,
                may do anything, so no pass moves or removes it.
            effects: What the op does to the memory of each named operand or result: any of `read`, `write`, `allocate`
                and `free`, separated by spaces.
            parents: The ops that this one may stand directly inside.
            syntax: The custom form, in MLIR's assembly format: literals in backquotes, `$name`, `operands`,
                `attr-dict`, `attr-dict-with-keyword`, `type(...)`, `functional-type(..., ...)`, and optional groups
                such as `($axis^)?`. Without it, the op has only the generic form.
            infer: `infer(op)` gives the result types from the rest of the op. Stated types must be compatible.
            verify: `verify(op)` raises `tl.VerifyError("needs ...")`, whose text completes a sentence that starts with
                the op's name. It runs once for each distinct set of types and attributes, so it may look only at those
                and at regions.
            verify_in: `verify_in(op, context)` does the same for what lies around the op.
            run: `run(machine, op, *operands)` computes the results with `machine.xp`, for folding and for every
                backend. `machine.region` runs a region, and `machine.fail_if` asserts. It must give the results'
                dtypes, so write constants as Python's numbers: `xp.sqrt(2)` is a `float64`, and widens what it meets.
            safe: `safe(op, *constants)` says that, with these constant operands, the op cannot trap or loop for ever.
            scalars: The attributes whose numbers go to `visit_scalar` and `mutate_scalar`.
            ranges: Those that go to `visit_range` and `mutate_range`: start, stop and step, or one that holds slices.
        """
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise Error(f"an op's name is a word such as 'scale', not {name!r}.")
        name = name.removeprefix(f"{self.name}.")
        operand_slots, all_traits = _value_slots(operands), _traits(traits)
        attr_slots = _attr_slots(attrs or {}, defaults or {})
        if sum(1 for slot in operand_slots if slot.arity) > 1 and "same_variadic_size" not in all_traits:
            attr_slots[SEGMENTS] = AttrSlot(SEGMENTS, NAMED_KINDS["i32s"])
        decl = OpDecl(
            name=f"{self.name}.{name}",
            dialect=self,
            doc=doc,
            operands=operand_slots,
            results=_value_slots(results),
            attrs=attr_slots,
            regions=tuple(RegionSlot(*_name_and_arity(key), end) for key, end in (regions or {}).items()),
            successors=dict(successors or {}),
            traits=all_traits,
            effects=dict(effects or {}),
            parents=tuple(parents),
            syntax=syntax,
            infer=infer,
            verify=verify,
            verify_in=verify_in,
            run=run,
            safe=safe,
            scalars=tuple(scalars),
            ranges=tuple(ranges),
        )
        _check_names(" ".join(decl.effects.values()).split(), EFFECTS, "effect")
        _check_names([*decl.effects, *decl.scalars, *decl.ranges], decl.getters, f"part of '{decl.name}'")
        # A mistake in a user's syntax shows in the cell that made it. Ours compile when they are first used.
        if syntax is not None and self.name not in host().dialects:
            host().compile_syntax(decl)
        self.ops[name] = decl
        return decl

    def type(self, name: str, verify: Callable[[DialectType], object] | None = None) -> DialectType:
        """Declares the type `!dialect.name`. Its values are what the ops' `run` gives: numbers, arrays or tuples.

        Pure ops fold through it, although no op makes a constant of it. With `verify`, it takes parameters, as in
        `!mine.mod<7>`, and `verify(type)` checks `type.params`, each of which has a `.value`. An op takes such a type
        with the constraint `any`.
        """
        self.types[name] = verify
        return DialectType(f"{self.name}.{name}")

    def attribute(self, kind: Kind) -> Kind:
        """Lets the parser read this kind of attribute in its long form."""
        kind.find = _attribute_kind
        self.attributes[kind.name.partition(".")[2]] = kind
        return kind

    def jax(self, *names: str) -> Callable[[Meaning], Meaning]:
        """Decorates the meaning that these ops have on JAX, where it is not their `run`."""

        def register(meaning: Meaning) -> Meaning:
            _check_names(names, self.ops, f"op of '{self.name}'")
            for name in names:
                _JAX[self.ops[name]] = meaning
            return meaning

        return register


def jax_rule(decl: OpDecl) -> Meaning | None:
    """The op's meaning on JAX, if it has one apart from `run`. Asking imports the dialect's `jax_rules`."""
    if decl.dialect is None:
        return None
    host().load_jax_rules(decl.dialect.name)
    return _JAX.get(decl)


def _attribute_kind(name: str) -> DialectAttrKind:
    dialect, _, short = name.partition(".")
    return cast(Dialect, find_dialect(dialect)).attributes[short]


def _name_and_arity(key: str) -> tuple[str, Arity]:
    return key.rstrip("?*"), "?" if key.endswith("?") else "*" if key.endswith("*") else ""


def _value_slots(slots: Mapping[str, ConstraintLike] | None) -> tuple[ValueSlot, ...]:
    if not isinstance(slots, Mapping | None):
        raise Error(f"operands and results are dicts such as {{'x': 'tensor'}}, not {slots!r}.")
    return tuple(ValueSlot(*_name_and_arity(key), as_constraint(value)) for key, value in (slots or {}).items())


def _attr_slots(attrs: Mapping[str, KindLike], defaults: Mapping[str, object]) -> dict[str, AttrSlot]:
    slots = {}
    for key, kind_like in attrs.items():
        (name, arity), kind = _name_and_arity(key), as_kind(kind_like)
        default = defaults.get(name)
        if default is not None and not isinstance(default, Attribute):
            default = kind.wrap(default)
        slots[name] = AttrSlot(name, kind, bool(arity) or default is not None or isinstance(kind, Flag), default)
    _check_names(defaults, slots, "attribute")
    return slots


def _traits(traits: str | Iterable[str]) -> frozenset[str]:
    names = traits.replace(",", " ").split() if isinstance(traits, str) else list(traits)
    _check_names(names, TRAITS, "trait")
    return frozenset(names).union(*(IMPLIED_TRAITS.get(name, ()) for name in names))


def _check_names(names: Iterable[str], known: Iterable[str], noun: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise Error(f"unknown {noun}: {name!r}.{suggestion(name, known)}")


# The registry. One of our dialects is the module of its name in `tensorlab.dialects`, imported on first use.


def find_dialect(name: str) -> Dialect | None:
    if name in host().dialects:  # Even if it is registered, another thread may still be declaring its ops.
        host().load_dialect(name)
    return _dialects.get(name)


def is_user_defined(decl: OpDecl) -> bool:
    """Whether the op's dialect is not one of ours."""
    return decl.dialect is not None and decl.dialect.name not in host().dialects


def all_dialects() -> list[Dialect]:
    return [dialect for name in sorted({*host().dialects, *_dialects}) if (dialect := find_dialect(name))]


def dialects_by_pass() -> dict[str, Dialect]:
    """For each pass that a dialect has named, that dialect."""
    return {name: dialect for dialect in list(_dialects.values()) for name in dialect.passes}


def find_op(name: str) -> OpDecl | None:
    dialect = find_dialect(name.partition(".")[0])
    return dialect.find(name) if dialect else None


def all_op_decls() -> dict[str, OpDecl]:
    return {decl.name: decl for dialect in all_dialects() for _, decl in sorted(dialect.ops.items())}


def is_foreign(name: str) -> bool:
    """Whether an undeclared op may well exist elsewhere, and is not just a slip for one of ours."""
    dialect_name, dot, short = name.partition(".")
    if not dot or (dialect := find_dialect(dialect_name)) is None:
        return bool(name)
    return short in dialect.left_out or (dialect.is_partial and not any(_is_slip(short, own) for own in dialect.ops))


def is_misspelt(name: str) -> bool:
    """Whether it is a near miss of one of our ops. It is for the custom form, which people type."""
    written, _, short = name.partition(".")
    if dialect := find_dialect(written):
        is_near = get_close_matches(short, dialect.ops, 1, 0.8) or any(own.startswith(short) for own in dialect.ops)
        return bool(is_near) and short not in dialect.left_out
    if find_op(name.lower()):
        return True
    # Another first letter is another dialect, as mhlo is beside chlo.
    others = (own for own in (*host().dialects, *_dialects) if len(own) > 2 and own[1:] != written[1:])
    return any(_is_slip(written, own) and find_op(f"{own}.{short}") for own in others)


def _is_slip(word: str, meant: str) -> bool:
    """Whether one letter was added, dropped or changed, or some have changed places."""
    start = next((at for at, letter in enumerate(word) if letter != meant[at : at + 1]), len(word))
    rest, wanted = word[start:], meant[start:]
    return wanted[1:] in (rest, rest[1:]) or rest[1:] == wanted or sorted(rest) == sorted(wanted)


def unknown_op_message(name: str, implied: Collection[str] = ()) -> str:
    """The ops of the `implied` dialects may be written without their dialect's name."""
    names = all_op_decls()
    parts = [other.partition(".") for other in names]
    if same_word := [dialect for dialect, _, word in parts if word == name]:
        return f"unknown op '{name}'. Did you mean '{same_word[0]}.{name}'?"
    short = [word for dialect, _, word in parts if dialect in implied and "." not in name]
    completions = [other for other in names if "." in name and other.startswith(name)]
    return f"unknown op '{name}'.{suggestion(name, completions or [*names, *short])}"


def op_decl(name: str) -> OpDecl:
    """The declaration of an op that must exist."""
    if decl := find_op(name):
        return decl
    raise Error(unknown_op_message(name))
