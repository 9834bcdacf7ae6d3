"""Reading the text that JAX lowers to, as a program that refers to Python lines and no longer to that text."""

from __future__ import annotations

import re
import site
import sysconfig
from collections.abc import Hashable, Sequence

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
from tensorlab.ir.locations import CallSiteLocation, NameLocation, Source, TextLocation
from tensorlab.syntax import Parser

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_NO_DEVICES = "empty_mesh"
"""JAX constrains every typed random key to this mesh, which says nothing."""

_OP = re.compile(r'( *)(?:%[^=]*= )?"?([\w.]+)')
_OWN_LOCATION = re.compile(r"loc\(#\w+\)$")
_PRIVATE_FUNCTION = re.compile(r' *func.func private (@"[^"]*"|@[^(]*)')


def read_lowered(text: str, argument_names: Sequence[str]) -> Op:
    """The verified `builtin.module` op."""
    if "jax.token = true" in text:
        raise UnsupportedError("cannot import a function with ordered effects, such as a print with ordered=True.")
    source = Source("", text)
    try:
        parsed = Parser(source).module()
    except Error as error:
        raise _unsupported(error, source) from None
    op = _Tidier(argument_names).module(parsed)
    try:
        verify(Module(op))
    except Error as error:
        raise UnsupportedError(f"cannot import what JAX made of this: {error.message}", error.location) from None
    return op


class _Tidier:
    """Copies a parsed module with the locations that JAX stated, and without what only repeats itself."""

    def __init__(self, argument_names: Sequence[str]) -> None:
        self._argument_names = argument_names
        self._values: dict[Value, Value] = {}
        self._locations: dict[Location | None, Location] = {}
        self._shared: dict[str, str] = {}

    def module(self, module: Module) -> Op:
        main = module["main"]
        self._values = {
            arg: Value(arg.type, name) for arg, name in zip(main.body.args, self._argument_names, strict=True)
        }
        self._shared = _equal_decompositions(module)
        kept = [op for op in module.ops if op.symbol not in self._shared and op.symbol != _NO_DEVICES]
        return self._op(module.with_ops(kept).op)

    def _op(self, op: Op) -> Op:
        assert isinstance(op.location, TextLocation)
        if (stated := op.location.stated) not in self._locations:
            self._locations[stated] = _python_location(stated)
        if op.name == "stablehlo.composite" and op["decomposition"] in self._shared:
            op = op.replace(attrs={"decomposition": self._shared[op["decomposition"]]})
        operands = tuple(map(self._values.get, op.operands, op.operands))
        regions = tuple(Region(tuple(map(self._block, region.blocks))) for region in op.regions)
        return Op(op.decl, operands, op.results, op.attrs, regions, op.successors, self._locations[stated])

    def _block(self, block: Block) -> Block:
        ops = []
        for op in map(self._op, block.ops):
            if op.name == "sdy.sharding_constraint" and f"<@{_NO_DEVICES}," in str(op["sharding"]):
                self._values[op.result] = op["input"]
            else:
                ops.append(op)
        return Block(tuple(ops), tuple(map(self._values.get, block.args, block.args)), block.label)


def _equal_decompositions(module: Module) -> dict[str, str]:
    """For each decomposition that repeats an earlier one of the same composite, that one's name."""
    symbols, shared = module.symbols, {}
    first: dict[Hashable, str] = {}
    uses = {op["decomposition"]: op["name"] for op in module.walk() if op.name == "stablehlo.composite"}
    for function, composite in uses.items():
        if (same := first.setdefault((composite, structural_key(symbols[function].regions[0])), function)) != function:
            shared[function] = same
    return shared


def _python_location(stated: Location | None) -> Location:
    """JAX states a name stack around a Python call stack. We start the latter at the user's own code."""
    scope, stack = "", stated or UNKNOWN
    if isinstance(stack, NameLocation) and stack.name.endswith(":"):  # The primitive, which the name stack repeats.
        stack = stack.child
    if isinstance(stack, NameLocation) and isinstance(stack.child, CallSiteLocation | NameLocation):
        scope, stack = stack.name, stack.child
    elif isinstance(stack, NameLocation) and not stack.line:
        return stack
    frames = stack
    while isinstance(frames, CallSiteLocation) and frames.file.startswith(_LIBRARIES):
        frames = frames.caller
    return NameLocation(scope, stack if frames.file.startswith(_LIBRARIES) else frames) if stack.line else stack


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
