"""Reading the two sides of a rule, which are written as Python calls, into trees of terms."""

from __future__ import annotations

import ast
import keyword
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from tensorlab import ir
from tensorlab.ir import ParseError, counted, suggestion
from tensorlab.ir.dialect import unknown_op_message
from tensorlab.ir.errors import look_alike
from tensorlab.ir.locations import Source, TextLocation
from tensorlab.rewrite.literals import attributes_of, from_text, from_value
from tensorlab.syntax import source_of

_ARROW = re.compile(r"""("[^"]*"|'[^']*')|->""")
_KEYWORD = re.compile(rf"""("[^"]*"|'[^']*')|(?<=\w\.)({"|".join(keyword.kwlist)})\b""")
_NAMED_NUMBERS = {"inf": math.inf, "nan": math.nan, "true": True, "false": False}
_MAX_LENGTH = 10_000

ANY_OP = "_"


@dataclass(frozen=True)
class Variable:
    """`x` stands for one value, `*xs` for all the remaining operands, and `_` for anything."""

    name: str
    is_rest: bool = False


@dataclass(frozen=True)
class Constant:
    """`const(c)` stands for any constant, and binds its value."""

    name: str


@dataclass(frozen=True)
class Number:
    value: complex


@dataclass(frozen=True)
class Call:
    """An op. `args` is `None` where the op is only named. A keyword is a plain value or a `Variable`."""

    name: str
    args: tuple[Term, ...] | None
    keywords: tuple[tuple[str, object], ...] = ()

    def names(self, decl: ir.OpDecl) -> bool:
        return self.name in (decl.name, ANY_OP)


Term = Variable | Constant | Number | Call


def _unquoted(code: str) -> str:
    """To append to an error, if MLIR's text for an attribute was pasted into the rule as it is."""
    pasted = re.search(r"(\w+)\s*=\s*(?:[#@!<]|\[\s*#|\w+<|[-\w.]+\s*:)", code)
    decls = map(ir.find_op, reversed(re.findall(r"([\w.]+)\(", code[: pasted.start()]))) if pasted else ()
    owners = [decl for decl in decls if decl and pasted and pasted[1] in decl.attrs]
    return f" The text of an attribute of '{owners[0].name}' needs quotes.{attributes_of(owners[0])}" if owners else ""


class RuleReader:
    """Reads `pattern`, or `pattern -> replacement`. `bound` are the variables that the pattern defines."""

    def __init__(self, text: str, bound: dict[str, str] | None = None) -> None:
        if not isinstance(text, str):
            raise ir.Error(f"a rule is written as a string, such as 'arith.addi(x, 0) -> x', not {text!r}.")
        self.source = Source("rule", source_of(text, "rule").text.strip())
        self.bound = bound or {}
        """For each variable, what it stands for: a value, the rest of the operands, a constant or an attribute."""
        self._in_pattern = False
        if len(self.source.text) > _MAX_LENGTH:
            raise ParseError(f"a rule has at most {_MAX_LENGTH:,} characters.", self._place(1, 1))
        # Python can parse the rule once its arrow is a comma and ops such as `scf.if` are not keywords.
        code = _ARROW.sub(lambda match: match[1] or ", ", self.source.text)
        code = _KEYWORD.sub(lambda match: match[1] or match[2].swapcase(), code)
        try:
            tree = ast.parse(f"[{code}\n]", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problem = (
                "its brackets do not match" if "parenthes" in str(error) or "'['" in str(error) else "it is not valid"
            )
            place = self._place(getattr(error, "lineno", None) or 1, (getattr(error, "offset", None) or 1) - 1)
            message = f"a rule reads like 'arith.addi(x, 0) -> x', but here {problem}."
            raise ParseError(message + (look_alike(code) or _unquoted(code)), place) from None
        self.sides: list[ast.expr] = getattr(tree, "elts", [tree])
        arrows = sum(not match[1] for match in _ARROW.finditer(self.source.text))
        if arrows > 1 or len(self.sides) != arrows + 1:
            raise ParseError("a rule is one pattern, then '->' and one replacement.", self._place(1, 1))

    def patterns(self) -> tuple[Call, ...]:
        """The first side. `|` separates alternatives."""
        self._in_pattern, nodes = True, [self.sides[0]]
        while isinstance(nodes[0], ast.BinOp) and isinstance(nodes[0].op, ast.BitOr):
            nodes[:1] = nodes[0].left, nodes[0].right
        calls, bound = [], []
        for node in nodes:
            self.bound = {}
            is_bare = isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and node.id == ANY_OP)
            call = Call(self._op_name(node), None) if is_bare else self._term(node)
            if not isinstance(call, Call):
                self._fail("a pattern must start with an op, as in 'arith.addi(x, 0)'.", node)
            calls.append(call)
            bound.append(self.bound)
        self.bound = {name: role for name, role in self.bound.items() if all(name in each for each in bound)}
        return tuple(calls)

    def replacement(self) -> tuple[Term, ...]:
        """The last side: a term for each result."""
        self._in_pattern, node = False, self.sides[-1]
        return tuple(map(self._term, node.elts if isinstance(node, ast.Tuple) else [node]))

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name) if name not in _NAMED_NUMBERS:
                return self._variable(name, "value", node)
            case ast.Call(ast.Name("const"), [ast.Name(name)], []) if self._in_pattern:
                return Constant(self._variable(name, "constant", node).name)
            case ast.Call():
                return self._call(node)
        if not isinstance(number := self._literal(node), int | float | complex):
            self._fail("expected an op, a variable or a number.", node)
        return Number(number)

    def _variable(self, name: str, role: str, node: ast.expr) -> Variable:
        if self._in_pattern and name != "_":
            self.bound.setdefault(name, role)
        elif self._in_pattern:
            return Variable(name, role == "list of operands")
        if name not in self.bound:
            self._fail(f"'{name}' does not appear in the pattern.{suggestion(name, self.bound)}", node)
        if self.bound[name] != role and (self._in_pattern or (self.bound[name], role) != ("constant", "value")):
            self._fail(f"'{name}' stands for a {self.bound[name]}, so it cannot be a {role} here.", node)
        return Variable(name, role == "list of operands")

    def _call(self, node: ast.Call) -> Call:
        name = self._op_name(node.func)
        args: list[Term] = []
        for arg in node.args:
            if isinstance(arg, ast.Starred) and isinstance(arg.value, ast.Name):
                if self._in_pattern and arg is not node.args[-1]:
                    self._fail("in a pattern, only the last operand can have a '*'.", arg)
                args.append(self._variable(arg.value.id, "list of operands", arg))
            else:
                args.append(self._term(arg))
        decl = ir.find_op(name)
        is_open = any(isinstance(arg, Variable) and arg.is_rest for arg in args)
        if decl and not is_open and not any(slot.arity for slot in decl.operands) and len(args) != len(decl.operands):
            self._fail(f"'{name}' takes {counted(len(decl.operands), 'operand')}, not {len(args)}.", node)
        return Call(name, tuple(args), tuple(self._keyword(each, decl) for each in node.keywords))

    def _keyword(self, node: ast.keyword, decl: ir.OpDecl | None) -> tuple[str, object]:
        name, value = node.arg or "**", node.value
        if decl and name not in decl.attrs and name != "results":
            hint = suggestion(name, decl.attrs) + attributes_of(decl)
            self._fail(f"'{decl.name}' has no attribute '{name}'.{hint}", node)
        if isinstance(value, ast.Name) and value.id not in _NAMED_NUMBERS:
            if decl and name in decl.attrs and value.id in getattr(decl.attrs[name].kind, "cases", ()):
                self._fail(f"write {name}='{value.id}'. Without quotes it is a variable, and matches any.", value)
            return name, self._variable(value.id, "setting", value)
        if decl is None or name == "results":
            return name, self._literal(value)
        kind = decl.attrs[name].kind
        literal = self._literal(value, lambda: f"'{name}' must be a literal, or one variable.{attributes_of(decl)}")
        if literal is None or from_value(literal, kind) is not None:
            return name, literal
        if (attr := from_text(literal, kind)) is None:
            message = f"'{decl.name}' needs '{name}' to be {kind.description}, not {literal!r}."
            try:
                decl.wrap_attrs({name: literal})
            except ir.Error as error:  # It may know better what is wrong.
                message = error.message
            self._fail(message + attributes_of(decl), value)
        return name, attr

    def _op_name(self, node: ast.expr) -> str:
        words = ast.unparse(node).split(".")
        if words == [ANY_OP]:
            if not self._in_pattern:
                self._fail("'_' stands for any op only in a pattern. A replacement must name its op.", node)
            return ANY_OP
        name = ".".join(word.lower() if keyword.iskeyword(word.lower()) else word for word in words).removesuffix("_")
        if not ir.find_op(name):
            # An op of an unknown dialect can be matched, but neither built nor told from a misspelling.
            dialects = [dialect.name for dialect in ir.all_dialects()]
            if not self._in_pattern or len(words) < 2 or words[0] in dialects or suggestion(words[0], dialects):
                self._fail(unknown_op_message(name), node)
        return name

    def _literal(self, node: ast.expr, complaint: Callable[[], str] | None = None) -> object:
        match node:
            case ast.Name(name) if name in _NAMED_NUMBERS:
                return _NAMED_NUMBERS[name]
            case ast.UnaryOp(ast.USub(), ast.Name("inf")):
                return -math.inf
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            hint = " To compute, use the rule as a decorator on a function." if isinstance(node, ast.BinOp) else ""
            usual = f"expected an op such as arith.addi(x, y), a variable or a literal.{hint}"
            self._fail(complaint() if complaint else usual, node)

    def _place(self, line: int, column: int) -> TextLocation:
        lines = self.source.text.split("\n")
        offset = sum(len(text) + 1 for text in lines[: line - 1]) + column - (line == 1)
        return TextLocation(self.source, max(0, min(offset, len(self.source.text))))

    def _fail(self, message: str, node: ast.expr | ast.keyword) -> NoReturn:
        raise ParseError(message, self._place(node.lineno, node.col_offset))
