"""Reading the text that JAX lowers to, as a program that refers to Python lines and no longer to that text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import cache

from tensorlab.dialects.sdy.meshes import Sharding
from tensorlab.frontends.jax.captured import Captured
from tensorlab.ir import (
    UNKNOWN,
    Block,
    Error,
    Location,
    Module,
    Op,
    Region,
    UnsupportedError,
    Value,
    find_op,
    structural_key,
    verify,
)
from tensorlab.ir.locations import CallSiteLocation, NameLocation, Source, TextLocation, is_in_library
from tensorlab.ir.uses import symbols_used
from tensorlab.syntax import Parser

BODY = "tensorlab_body"
"""The function that `@main` calls to do all its work. Here it is inlined."""

_NO_DEVICES = "empty_mesh"
"""JAX constrains every typed random key to this mesh, which says nothing."""

_OP = re.compile(r'( *)(?:%[^=]*= )?"?([\w.]+)')
_OWN_LOCATION = re.compile(r"loc\(#\w+\)$")
_PRIVATE_FUNCTION = re.compile(r' *func.func private (@"[^"]*"|@[^(]*)')


def read_lowered(text: str, name: str, argument_names: Sequence[str], captured: Captured) -> Op:
    """The verified `builtin.module` op of the function with this name."""
    if "jax.token = true" in text:
        raise UnsupportedError("cannot import a function with ordered effects, such as a print with ordered=True.")
    source = Source("", text)
    try:
        parsed = Parser(source).module()
        for op in parsed.walk():
            if "unknown" in op.decl.traits:
                raise UnsupportedError("it is unknown.", op.location)
    except Error as error:
        raise _unsupported(error, source) from error.__cause__
    op = _Tidier(parsed, name, argument_names, captured).module()
    try:
        verify(Module(op))
    except Error as error:
        raise UnsupportedError(
            f"cannot import what JAX made of this: {error.message}", error.location
        ) from error.__cause__
    return op


class _Tidier:
    """Copies a parsed module with the locations that JAX stated, and without what only repeats itself."""

    def __init__(self, module: Module, name: str, argument_names: Sequence[str], captured: Captured) -> None:
        self._module, self._symbols, self._scope = module, module.symbols, f"jit({name})/"
        arguments = zip(module["main"].body.args, argument_names, strict=True)
        self._values = {arg: Value(arg.type, name) for arg, name in arguments}
        self._shared = _equal_decompositions(module)
        self._inlined = _wrappers(module)
        self._locate, self._captured = cache(_python_location), captured

    def module(self) -> Op:
        dropped = {*self._shared, *self._inlined}
        users = (op for op in self._module.walk() if op.name != "sdy.sharding_constraint")
        if _NO_DEVICES in self._symbols and not any(
            use.name == _NO_DEVICES for op in users for use in symbols_used(op)
        ):
            dropped.add(_NO_DEVICES)
        return self._op(self._module.with_ops(op for op in self._module.ops if op.symbol not in dropped).op, "")

    def _op(self, op: Op, scope: str) -> Op:
        assert isinstance(op.location, TextLocation)
        location = self._locate(op.location.stated, scope)
        op = self._captured.filled(op)
        if op.name == "stablehlo.composite" and op["decomposition"] in self._shared:
            op = op.replace(attrs={"decomposition": self._shared[op["decomposition"]]})
        if op.name == "sdy.manual_computation":  # A device's part of an array is named after the whole.
            wholes = zip(op.body.args, self._current(op.operands), strict=True)
            self._values.update({part: Value(part.type, f"{x.name}_part") for part, x in wholes if x.name})
        regions = tuple(Region(tuple(self._block(block, scope) for block in region.blocks)) for region in op.regions)
        return Op(op.decl, self._current(op.operands), op.results, op.attrs, regions, op.successors, location)

    def _block(self, block: Block, scope: str) -> Block:
        ops: list[Op] = []
        for op in block.ops:
            if op.name == "sdy.sharding_constraint" and _says_nothing(op["sharding"]):
                self._replace(op.results, op.operands)
            elif op.name == "func.call" and op["callee"] in self._inlined:
                callee = self._symbols[op["callee"]].body
                self._replace(callee.args, op.operands)
                *inner, end = self._block(callee, self._scope).ops
                self._replace(op.results, end.operands)
                ops += inner
            else:
                ops.append(self._op(op, scope))
        return Block(tuple(ops), self._current(block.args), block.label)

    def _current(self, values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(map(self._values.get, values, values))

    def _replace(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        self._values.update(zip(old, self._current(new), strict=True))


def _says_nothing(sharding: Sharding) -> bool:
    """JAX constrains even scalars, where that would hide a loop's counter or what a reduction does."""
    return sharding.mesh == _NO_DEVICES or (not sharding.axes and all(split.is_open for split in sharding.dimensions))


def _wrappers(module: Module) -> list[str]:
    """The functions that hold the whole program: ours, and the user's own if that was already jitted."""
    match module[BODY].body.ops if BODY in module.symbols else None:
        case None:
            return []
        case [call, _] if call.name == "func.call":
            return [BODY, call["callee"]]
    return [BODY]


def _equal_decompositions(module: Module) -> dict[str, str]:
    """For each decomposition that repeats an earlier one of the same composite, that one's name."""
    symbols, shared = module.symbols, {}
    first: dict[Hashable, str] = {}
    uses = {op["decomposition"]: op["name"] for op in module.walk() if op.name == "stablehlo.composite"}
    for function, composite in uses.items():
        if (same := first.setdefault((composite, structural_key(symbols[function].regions[0])), function)) != function:
            shared[function] = same
    return shared


def _python_location(stated: Location | None, outer_scope: str = "") -> Location:
    """JAX states a name stack around a Python call stack. We start the latter at the user's own code."""
    scope, stack = "", stated or UNKNOWN
    if isinstance(stack, NameLocation) and stack.name.endswith(":"):  # The primitive, which the name stack repeats.
        stack = stack.child
    if isinstance(stack, NameLocation) and isinstance(stack.child, CallSiteLocation | NameLocation):
        scope, stack = outer_scope + stack.name, stack.child
    elif isinstance(stack, NameLocation) and not stack.line:
        return NameLocation(outer_scope + stack.name)
    frames = stack
    while isinstance(frames, CallSiteLocation) and is_in_library(frames):
        frames = frames.caller
    return NameLocation(scope, stack if is_in_library(frames) else frames) if stack.line else stack


def _unsupported(error: Error, source: Source) -> UnsupportedError:
    """JAX's text is valid, so what the parser refuses is something that we lack."""
    lines, at = source.text.split("\n"), error.location.line - 1 if error.location else 0
    if not (op := _OP.match(lines[at])):
        return UnsupportedError(f"cannot import what JAX made of this function: {error.message}")
    if "." in op[2] and not find_op(op[2]):
        message = f"JAX lowers this to '{op[2]}', an op that tensorlab does not have."
    else:
        message = f"cannot import the '{op[2]}' that JAX lowers this to: {error.message}"
    return UnsupportedError(message, _location_of_line(lines, at))


def _location_of_line(lines: list[str], at: int) -> Location:
    """Where the op on this line came from. Inside one of JAX's own functions: where that was first called."""
    # An op's location ends its last line. The ops in its regions are indented further.
    inner = " " * (len(lines[at]) - len(lines[at].lstrip()) + 2)
    ends = (_OWN_LOCATION.search(line) for line in lines[at:] if not line.startswith(inner))
    stated = [next((end[0] for end in ends if end), ""), *(line for line in lines if line.startswith("#loc"))]
    location = _python_location(Parser(Source("", "\n".join(stated))).stated_location())
    function = next(filter(None, map(_PRIVATE_FUNCTION.match, reversed(lines[:at]))), None)
    if location.line or function is None:
        return location
    use = re.compile(rf"(call|decomposition =) {re.escape(function[1])}[(,}}]")
    return next((_location_of_line(lines, at) for at, line in enumerate(lines) if use.search(line)), location)
