"""Reading affine expressions, maps and integer sets."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.ir import suggestion
from tensorlab.ir.affine import AffineExpr, Constant, Dim, Operator, Symbol, combined
from tensorlab.ir.affine_maps import AffineMap, IntegerSet
from tensorlab.syntax.scanner import Scanner, is_integer

_PRODUCTS: dict[str, Operator] = {"*": "*", "floordiv": "floordiv", "ceildiv": "ceildiv", "mod": "mod"}

ReadVariable = Callable[[], AffineExpr]


def parse_affine_map(parser: Scanner) -> AffineMap:
    """`affine_map<(i)[n] -> (i + n, 0)>`"""
    parser.expect("affine_map", "<")
    map = parse_bare_map(parser)
    parser.expect(">")
    return map


def parse_bare_map(parser: Scanner) -> AffineMap:
    """`(i)[n] -> (i + n, 0)`"""
    dims, symbols, variable = _inputs(parser)
    parser.expect("->")
    results = parser.bracketed("(", lambda: parse_affine_expr(parser, variable), ")")
    return AffineMap(dims, symbols, tuple(results))


def parse_integer_set(parser: Scanner) -> IntegerSet:
    """`affine_set<(i)[n] : (i >= 0, i == n)>`. One without constraints gets `0 == 0`."""
    parser.expect("affine_set", "<")
    dims, symbols, variable = _inputs(parser)
    parser.expect(":")
    constraints = parser.bracketed("(", lambda: _constraint(parser, variable), ")") or [(Constant(0), True)]
    parser.expect(">")
    return IntegerSet(dims, symbols, *zip(*constraints, strict=True))


def parse_affine_expr(parser: Scanner, variable: ReadVariable) -> AffineExpr:
    """A sum of products. `variable` reads whatever is not a number, a sign or a bracket."""
    with parser.blaming(parser.position):
        expr = _product(parser, variable)
        while parser.peek() in ("+", "-"):
            expr += _product(parser, variable) if parser.next() == "+" else -_product(parser, variable)
    return expr


def _product(parser: Scanner, variable: ReadVariable) -> AffineExpr:
    expr = _operand(parser, variable)
    while parser.peek() in _PRODUCTS:
        with parser.blaming(parser.position):
            expr = combined(_PRODUCTS[parser.next()], expr, _operand(parser, variable))
    return expr


def _operand(parser: Scanner, variable: ReadVariable) -> AffineExpr:
    sign = 1
    while parser.accept("-"):
        sign = -sign
    if parser.accept("("):
        parser.descend()
        expr = parse_affine_expr(parser, variable)
        parser.depth -= 1
        parser.expect(")")
    else:
        expr = Constant(parser.integer()) if is_integer(parser.peek()) else variable()
    return expr * sign


def _constraint(parser: Scanner, variable: ReadVariable) -> tuple[AffineExpr, bool]:
    start, left = parser.position, parse_affine_expr(parser, variable)
    if parser.peek() not in ("=", ">", "<") or parser.peek(1) != "=":
        parser.expected("'==', '>=' or '<='")
    relation = parser.next() + parser.next()
    right = parse_affine_expr(parser, variable)
    with parser.blaming(start):
        return right - left if relation == "<=" else left - right, relation == "=="


def _inputs(parser: Scanner) -> tuple[int, int, ReadVariable]:
    """`(dimensions)[symbols]`: how many there are of each, and how to read their names from here on."""
    names: dict[str, AffineExpr] = {}

    def declare(variable: AffineExpr) -> None:
        if parser.peek() in names:
            parser.fail(f"'{parser.peek()}' is already defined.")
        names[parser.word()] = variable

    def read() -> AffineExpr:
        name = parser.word("an affine expression")
        if name not in names:
            parser.fail(f"'{name}' is not a dimension or a symbol.{suggestion(name, names)}", parser.position - 1)
        return names[name]

    dims = len(parser.bracketed("(", lambda: declare(Dim(len(names))), ")"))
    if parser.peek() == "[":
        parser.bracketed("[", lambda: declare(Symbol(len(names) - dims)), "]")
    return dims, len(names) - dims, read
