"""From Toy's syntax tree to the `toy` dialect: names are resolved, and each expression becomes an op.

Only literals and reshapes have known shapes here. Every other tensor is unranked, until shape inference.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from tensorlab import ir
from tensorlab.dialects.toy import UNRANKED, is_struct, struct_of
from tensorlab.frontends.toy import ast
from tensorlab.ir import Attribute, Builder, Module, Op, TensorType, Type, Value, counted, f64, suggestion

MAX_STRUCT_DEPTH = 64
MAX_STRUCT_TENSORS = 4096

_OPERATORS = {"+": "toy.add", "*": "toy.mul"}
_BUILT_IN = ("print", "transpose")


@dataclass(frozen=True)
class Kind:
    """What the source knows of a value beyond its IR type: the names of a struct and of its members."""

    description: str
    type: Type
    members: Mapping[str, Kind] | None = None
    depth: int = 0
    tensors: int = 1


_TENSOR = Kind("a tensor", UNRANKED)


class Typed(NamedTuple):
    value: Value
    kind: Kind


class Signature(NamedTuple):
    parameters: list[Kind]
    result: Typed | None


def generate(program: ast.Program) -> Module:
    generator = _Generator(program)
    for definition in program.definitions:
        if isinstance(definition, ast.Struct):
            generator.struct(definition)
        else:
            generator.function(definition)
    generator.builder.location = program.location
    return generator.builder.module()


def _fail(node: ast.Node, message: str) -> NoReturn:
    raise ir.VerifyError(message, node.location)


def _declare(table: dict[str, Any], node: ast.Declaration | ast.Function | ast.Struct, meaning: object) -> None:
    if node.name in table:
        _fail(node, f"'{node.name}' is already defined.")
    table[node.name] = meaning


def _struct_kind(node: ast.Node, description: str, kinds: list[Kind], members: Mapping[str, Kind] | None) -> Kind:
    """A struct's type spells out all its members, so a few lines could otherwise make one of any size."""
    if not kinds:
        _fail(node, "a struct needs at least one member.")
    depth, tensors = 1 + max(kind.depth for kind in kinds), sum(kind.tensors for kind in kinds)
    if depth > MAX_STRUCT_DEPTH or tensors > MAX_STRUCT_TENSORS:
        _fail(node, f"a struct holds at most {MAX_STRUCT_TENSORS:,} tensors, in at most {MAX_STRUCT_DEPTH} levels.")
    return Kind(description, struct_of(kind.type for kind in kinds), members, depth, tensors)


def _constant(node: ast.Literal | ast.StructLiteral) -> tuple[Attribute, Kind]:
    if isinstance(node, ast.Literal):
        return ir.as_attribute(node.value), _TENSOR
    members = [_constant(member) for member in node.members]
    kinds = [kind for _, kind in members]
    kind = _struct_kind(node, f"a struct literal {_outline(kind.type for kind in kinds)}", kinds, None)
    return ir.ArrayAttr(tuple(attr for attr, _ in members)), kind


def _outline(members: Iterable[Attribute]) -> str:
    """`{tensor, {tensor, tensor}}`."""
    return "{" + ", ".join(_outline(member.params) if is_struct(member) else "tensor" for member in members) + "}"


class _Generator:
    def __init__(self, program: ast.Program) -> None:
        self.program, self.builder = program, Builder()
        self.structs: dict[str, Kind] = {}
        self.functions: dict[str, Signature] = {}
        self.variables: dict[str, Typed] = {}

    def add(self, node: ast.Node, name: str, *operands: Value, **parts: Any) -> Op:
        self.builder.location = node.location
        return self.builder.create(name, operands, **parts)

    def undefined(self, node: ast.Node, noun: str, name: str, known: Iterable[str]) -> NoReturn:
        """For a function or a struct. Each sees only those above it, which is why Toy has no recursion."""
        if any(each.name == name and type(each).__name__.lower() == noun for each in self.program.definitions):
            _fail(node, f"the {noun} '{name}' cannot be used until after its definition.")
        _fail(node, f"unknown {noun} '{name}'.{suggestion(name, known)}")

    # Definitions.

    def declared_kind(self, node: ast.Declaration) -> Kind:
        if node.struct and node.struct.text not in self.structs:
            self.undefined(node.struct, "struct", node.struct.text, [*self.structs, "var"])
        return self.structs[node.struct.text] if node.struct else _TENSOR

    def kinds_by_name(self, declarations: Iterable[ast.Declaration]) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {}
        for declaration in declarations:
            _declare(kinds, declaration, self.declared_kind(declaration))
        return kinds

    def struct(self, node: ast.Struct) -> None:
        members = self.kinds_by_name(node.members)
        description = f"a struct {node.name} {{{', '.join(members)}}}"
        _declare(self.structs, node, _struct_kind(node, description, list(members.values()), members))

    def function(self, node: ast.Function) -> None:
        if node.name in _BUILT_IN:
            _fail(node, f"'{node.name}' is built in: choose another name.")
        parameters = self.kinds_by_name(node.parameters)
        self.variables = {name: Typed(Value(kind.type, name), kind) for name, kind in parameters.items()}
        args = tuple(variable.value for variable in self.variables.values())
        outer, self.builder = self.builder, Builder()
        result = self.body(node)
        block, self.builder = ir.Block(tuple(self.builder.ops), args), outer
        attrs = {
            "sym_name": node.name,
            "sym_visibility": None if node.name == "main" else "private",
            "function_type": ir.FunctionType(ir.types_of(args), ir.types_of(block.terminator.operands)),
        }
        self.add(node, "toy.func", attrs=attrs, regions=[ir.Region((block,))])
        _declare(self.functions, node, Signature(list(parameters.values()), result))

    # Statements.

    def body(self, function: ast.Function) -> Typed | None:
        """Gives what the function returns. Statements after the first `return` are never reached."""
        for statement in function.body:
            match statement:
                case ast.Return(value=value):
                    result = self.expression(value) if value else None
                    self.add(statement, "toy.return", *([result.value] if result else []))
                    return result
                case ast.Declaration():
                    _declare(self.variables, statement, self.initial_value(statement))
                case ast.Call():
                    self.call(statement)
                case _:
                    self.expression(statement)
        self.add(function, "toy.return")
        return None

    def initial_value(self, node: ast.Declaration) -> Typed:
        assert node.value is not None
        if not node.struct and not node.shape:
            return self.expression(node.value)
        kind = self.declared_kind(node)
        value = self.of_kind(node.value, kind, f"'{node.name}'")
        if node.shape:
            value = self.add(node, "toy.reshape", value, results=TensorType(node.shape, f64)).result
        return Typed(value, kind)

    # Expressions.

    def of_kind(self, node: ast.Expression, wanted: Kind, user: str) -> Value:
        """As in the IR, two structs with the same layout can stand for each other."""
        value, kind = self.expression(node)
        if kind.type is not wanted.type:
            _fail(node, f"{user} needs {wanted.description}, but this is {kind.description:.200}.")
        return value

    def expression(self, node: ast.Expression) -> Typed:
        match node:
            case ast.Name(text=name):
                if name not in self.variables:
                    _fail(node, f"unknown variable '{name}'.{suggestion(name, self.variables)}")
                return self.variables[name]
            case ast.Literal() | ast.StructLiteral():
                attr, kind = _constant(node)
                op, type = ("toy.constant", None) if kind is _TENSOR else ("toy.struct_constant", kind.type)
                return Typed(self.add(node, op, attrs={"value": attr}, results=type).result, kind)
            case ast.Binary():
                return self.binary(node)
            case ast.Access():
                return self.access(node)
            case ast.Call():
                return self.call(node) or _fail(node, f"'{node.callee}' returns nothing, so it has no value to use.")

    def binary(self, node: ast.Binary) -> Typed:
        """`a + b + c + ...` leans left as deep as it is long, so that side is walked without recursion."""
        chain = [node]
        while isinstance(chain[-1].left, ast.Binary):
            chain.append(chain[-1].left)
        value = self.of_kind(chain[-1].left, _TENSOR, f"'{chain[-1].operator}'")
        for link in reversed(chain):
            if link.operator not in _OPERATORS:
                _fail(link, f"Toy has no operator '{link.operator}': there are only + and *.")
            right = self.of_kind(link.right, _TENSOR, f"'{link.operator}'")
            value = self.add(link, _OPERATORS[link.operator], value, right, results=UNRANKED).result
        return Typed(value, _TENSOR)

    def access(self, node: ast.Access) -> Typed:
        struct, kind = self.expression(node.struct)
        if kind.members is None or node.member not in kind.members:
            hint = suggestion(node.member, kind.members or ())
            if kind.members is None and kind is not _TENSOR:
                hint = " Declare its variable with a struct's name in place of 'var'."
            _fail(node, f"{kind.description:.200} has no member '{node.member}'.{hint}")
        op = self.add(node, "toy.struct_access", struct, attrs={"index": list(kind.members).index(node.member)})
        return Typed(op.result, kind.members[node.member])

    def call(self, node: ast.Call) -> Typed | None:
        name = node.callee
        if name not in _BUILT_IN and name not in self.functions:
            self.undefined(node, "function", name, [*_BUILT_IN, *self.functions])
        kinds = [_TENSOR] if name in _BUILT_IN else self.functions[name].parameters
        if len(node.arguments) != len(kinds):
            _fail(node, f"'{name}' takes {counted(len(kinds), 'argument')}, but is given {len(node.arguments)}.")
        values = [self.of_kind(each, kind, f"'{name}'") for each, kind in zip(node.arguments, kinds, strict=True)]
        if name == "transpose":
            return Typed(self.add(node, "toy.transpose", *values, results=UNRANKED).result, _TENSOR)
        if name == "print":
            self.add(node, "toy.print", *values)
            return None
        result = self.functions[name].result
        types = [result.value.type] if result else []
        op = self.add(node, "toy.generic_call", *values, attrs={"callee": name}, results=types)
        return Typed(op.result, result.kind) if result else None
