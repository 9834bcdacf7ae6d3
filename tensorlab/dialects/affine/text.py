"""The two ways in which ops write a map with its operands: `#map(%i)[%n]`, and inline, as in `%i + symbol(%n)`."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.dialects.affine.bindings import Binding, Inputs
from tensorlab.ir import Instance, Value, counted, index, require
from tensorlab.ir.affine import AffineExpr, Variable
from tensorlab.ir.affine_maps import AffineFunction
from tensorlab.syntax import Parser, Printer
from tensorlab.syntax.affine import parse_affine_expr


def parse_index(parser: Parser) -> Value:
    value = parser.operand()
    parser.check_types([value], [index])
    return value


def parse_applied(parser: Parser, kind: Instance, *, strict: bool = True) -> Binding:
    """`#map(%i)[%n]`. Unless `strict`, it does not matter which operands stand in which brackets."""
    start, function = parser.position, parser.attribute()
    if not (kind.accepts(function) and isinstance(function, AffineFunction)):
        parser.fail(f"expected {kind.description}, not {function!r}.", start)
    start, dims = parser.position, parser.bracketed("(", lambda: parse_index(parser), ")")
    symbols = parser.bracketed("[", lambda: parse_index(parser), "]") if parser.peek() == "[" else []
    if strict and (len(dims), len(symbols)) != (function.dims, function.symbols):
        wanted = f"{counted(function.dims, 'dimension')} and {counted(function.symbols, 'symbol')}"
        parser.fail(f"expected {wanted}, but found {len(dims)} and {len(symbols)}.", start)
    return Binding(function, (*dims, *symbols))


def show_applied(printer: Printer, binding: Binding) -> str:
    symbols = f"[{printer.values(binding.symbols)}]" if binding.symbols else ""
    return f"{binding.function}({printer.values(binding.dims)}){symbols}"


def inline_reader(parser: Parser, inputs: Inputs) -> Callable[[], AffineExpr]:
    """Reads expressions over values. A value's first mention decides whether it is a dimension or a symbol."""
    known: dict[Value, Variable] = {}

    def variable() -> Variable:
        if is_symbol := parser.accept("symbol"):
            parser.expect("(")
        value = parse_index(parser)
        if is_symbol:
            parser.expect(")")
        if value not in known:
            known[value] = inputs.variable(value, is_symbol)
        return known[value]

    return lambda: parse_affine_expr(parser, variable)


def show_inline(printer: Printer, binding: Binding) -> list[str]:
    """The text of each result. Refusing makes the printer use the generic form, which loses nothing."""
    function = binding.function
    for is_symbol, count in (False, function.dims), (True, function.symbols):
        mentioned = [variable.position for variable in function.variables if variable.is_symbolic == is_symbol]
        require(mentioned == list(range(count)), "has operands that its text would drop or reorder.")

    def name(variable: Variable) -> str:
        text = printer.value(binding.operand(variable))
        return f"symbol({text})" if variable.is_symbolic else text

    return [expr.spell(name) for expr in function.results]
