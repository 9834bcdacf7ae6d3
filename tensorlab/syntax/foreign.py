"""Reading the custom form of an op whose grammar we do not know, by the habits that all of MLIR's dialects share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, cast

from tensorlab import ir
from tensorlab.ir import Attribute, Label, Location, Op, OpDecl, Region, SymbolRefAttr, Value
from tensorlab.syntax.attribute_parser import AttributeParser
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.guessing import UNKNOWN_TYPE, Guesses, type_at
from tensorlab.syntax.scanner import closer_of, is_word
from tensorlab.syntax.templates import CONSTANTS, SYMBOLS, TEXT, escaped, hole

_UNFINISHED = (",", ":", "=", "->")
_CLAUSES = ("case", "default", "else", "attributes")
"""Words that continue an op even at the start of a line that is not indented."""
_SHORT_NAMES = ("return", "call", "module")
_LONG_CONSTANT = 200


class Scope(Protocol):
    """The part of the parser that knows values and blocks."""

    guesses: Guesses

    def knows(self, name: str) -> bool: ...
    def operand(self) -> Value: ...
    def successor(self) -> Label: ...
    def region(self, args: Sequence[Value] | None = None) -> Region: ...


class ForeignOp:
    """Reads one op, from its name on. The text becomes a template, on one line and without aliases."""

    def __init__(self, decl: OpDecl, text: AttributeParser, scope: Scope, first: int, may_define: bool) -> None:
        """`first` is where the op starts, with its results' names. `may_define`: a symbol can be defined here."""
        self.decl, self.text, self.scope, self.first, self.may_define = decl, text, scope, first, may_define
        self.draft = Draft(decl)
        self.location: Location | None = None
        self.outline: list[int] = []
        """The positions of the tokens that stand outside all brackets."""
        self.symbols: dict[int, SymbolRefAttr] = {}
        self._pieces: list[str] = []
        self._operands: list[tuple[int, Value]] = []
        """Each with its place among the pieces, as the strangers have."""
        self._undefined: list[tuple[int, int]] = []
        """The positions of names that are not in scope. Only what follows can tell what they are."""
        self._constants: list[Attribute] = []
        self._open: list[str] = []

    @property
    def holds_symbols(self) -> bool:
        """Whether, by the text so far, it is like a module and not like a function or a loop."""
        has_parameters = any(self.text.tokens[at + 1] == "(" and not self._gap(at + 1) for at in self.symbols)
        return not (has_parameters or self._operands or self.text.tokens[self.first][0] == "%")

    def read(self) -> Draft:
        text, draft = self.text, self.draft
        self._pieces.append(escaped(text.next()))
        while self._open or not self._is_over():
            if text.peek() == "loc" and text.peek(1) == "(" and text.peek(-1) not in ("=", "(", "[", ",", "<"):
                location = text.stated_location()
                self.location = None if self._open else location
                continue
            if not self._open:
                self.outline.append(text.position)
            gap = " " if self._gap(text.position) else ""
            self._pieces += [gap, ""]
            self._pieces[-1] = self._piece()
        self._resolve_undefined(has_region=False)
        draft.all_operands = []
        for place, value in sorted(self._operands, key=lambda each: each[0]):
            self._pieces[place] = hole("operand", len(draft.all_operands))
            draft.all_operands.append(value)
        draft.attrs[TEXT] = ir.StringAttr("".join(self._pieces))
        if self._constants:
            draft.attrs[CONSTANTS] = ir.ArrayAttr(tuple(self._constants))
        self._name_symbols()
        return draft

    def _name_symbols(self) -> None:
        """The op defines its first symbol if only words stand before it, as in `llvm.func internal @f`."""
        draft, symbols = self.draft, dict(self.symbols)
        first = next((at for at in self.outline if not is_word(self.text.tokens[at])), -1)
        if self.may_define and not draft.all_operands and first in symbols and not symbols[first].nested:
            draft.attrs["sym_name"] = ir.StringAttr(symbols[first].name)
            if draft.regions:  # Without one, it may as well be a use, as in `util.call @f()`.
                del symbols[first]
        if symbols:
            draft.attrs[SYMBOLS] = ir.ArrayAttr(tuple(dict.fromkeys(symbols.values())))

    # Pieces.

    def _piece(self) -> str:
        text, draft = self.text, self.draft
        start, token = text.position, text.peek()
        mark = token[:1] if len(token) > 1 else ""
        if mark == "%":
            if self.scope.knows(token):
                self._operands.append((len(self._pieces) - 1, self.scope.operand()))
            else:
                self._undefined.append((len(self._pieces) - 1, start))
                text.position += 1
            return escaped(token)
        if mark == "^":
            draft.successors.append(self.scope.successor())
            return hole("successor", len(draft.successors) - 1)
        if mark == "@":
            self.symbols[start] = symbol = cast(SymbolRefAttr, text.attribute())
            return escaped(str(symbol))
        if mark in ("#", "!") and "." not in token and text.peek(1) != "<":
            return escaped(str(text.attribute()))
        if token == "{" and ">" not in self._open and self._at_region():
            return self._region()
        if self._at_large_constant():
            self._constants.append(text.attribute())
            return hole("constant", len(self._constants) - 1)
        self._track_brackets(token)
        return escaped(text.next())

    def _region(self) -> str:
        text, regions = self.text, self.draft.regions
        if text.peek(1)[:1] != "^":
            args = self._resolve_undefined(has_region=True)
            regions.append(self.scope.region(args))
            return hole("body" if args else "region", len(regions) - 1)
        # The header names the arguments, but `(%arg = %value)` may do so too.
        bound = [(place, at) for place, at in self._undefined if text.tokens[at + 1] == "="]
        self._undefined = [(place, at) for place, at in self._undefined if text.tokens[at + 1] != "="]
        self._resolve_undefined(has_region=False)
        regions.append(region := self.scope.region())
        if [text.tokens[at][1:] for _, at in bound] == [arg.name for arg in region.entry.args]:
            for number, (place, _) in enumerate(bound):
                self._pieces[place] = hole("argument", len(regions) - 1, number)
        return hole("region", len(regions) - 1)

    def _at_large_constant(self) -> bool:
        text = self.text
        if text.peek() == "dense_resource":
            return text.peek(1) == "<" and text.peek(4) == ":"
        return text.peek().startswith("dense") and len(text.peek()) > _LONG_CONSTANT and text.peek(1) == ":"

    def _track_brackets(self, token: str) -> None:
        text, brackets = self.text, self._open
        if closer := closer_of(token):
            if token != "<" or text.peek(1) != "=":
                brackets.append(closer)
        elif token == ">":  # It may also be a part of `=>` or of `>=`.
            if brackets[-1:] == [">"] and text.peek(-1) != "=":
                brackets.pop()
        elif token in (")", "]", "}", ""):
            if not brackets or brackets[-1] != token:
                text.expected(f"'{brackets[-1]}'" if brackets else "an op")
            brackets.pop()
        elif token == '"' or not (token[0].isascii() and token[0].isprintable()):
            text.expected(f"the rest of '{self.decl.name}'")

    def _resolve_undefined(self, has_region: bool) -> list[Value]:
        """Each is an argument of the region that comes next, or of a function without a body, or is defined below."""
        text, resume = self.text, self.text.position
        args: dict[str, tuple[int, Value]] = {}
        parameters = set()
        for place, position in self._undefined:
            name, after = text.tokens[position : position + 2]
            is_typed = after == ":" and (self.may_define or not self._gap(position + 1))
            if has_region and "#" not in name and (is_typed or after == "=" or name in args or not name[1:].isdigit()):
                if name not in args:
                    value = Value((after == ":" and type_at(text, position + 2)) or UNKNOWN_TYPE, name[1:])
                    args[name], self.scope.guesses[value] = (len(args), value), None
                self._pieces[place] = hole("argument", len(self.draft.regions), args[name][0])
            elif (is_typed and self.symbols and text.tokens[position - 1] in ("(", ",")) or name in parameters:
                parameters.add(name)
            else:
                text.position = position
                self._operands.append((place, self.scope.operand()))
        text.position, self._undefined = resume, []
        return [value for _, value in args.values()]

    # Where things start and end.

    def _is_over(self) -> bool:
        text, position = self.text, self.text.position
        token = text.peek()
        if token in ("}", "", "{-#"):
            return True
        if text.peek(-1) in _UNFINISHED:
            if "\n" in self._gap(position) and self._surely_starts_op(position):
                text.expected(f"the rest of '{self.decl.name}'")
            return False
        if "\n" not in self._gap(position):
            return self._surely_starts_op(position)
        if token[0] in "#!":
            return text.peek(1) == "="
        if is_word(token) and "." not in token and token not in _SHORT_NAMES:
            return token not in (*_CLAUSES, "loc") and self._indentation(position) <= self._indentation(self.first)
        return token[0] == "^" or self._starts_op(position)

    def _surely_starts_op(self, position: int) -> bool:
        """It is an op that we know, or a dialect's op with results."""
        name = self.text.tokens[at := self._after_results(position)]
        return name == "return" or ("." in name and is_word(name) and (at > position or bool(ir.find_op(name))))

    def _at_region(self) -> bool:
        """Braces also hold attributes, as in `{llvm.noalias, a = 1}`, and sizes, as in `tensor<?xf32>{%n}`."""
        text, inside = self.text, self.text.position + 1
        token, is_on_new_line = text.peek(1), "\n" in self._gap(inside)
        if token == "}":
            return is_on_new_line or (bool(self._undefined) and not self._open)
        if not is_word(token):
            return token[:1] == "^" or self._starts_op(inside)
        if text.peek(2) in ("=", ","):
            return False
        return is_on_new_line or (("." in token or token in _SHORT_NAMES) and text.peek(2) != "}")

    def _starts_op(self, position: int) -> bool:
        tokens, name = self.text.tokens, self._after_results(position)
        return is_word(tokens[name]) or (tokens[name][:1] == '"' and tokens[name + 1] == "(")

    def _after_results(self, start: int) -> int:
        """The position after `%a, %b:2 =`, or `start` if that is not what stands there."""
        tokens, position = self.text.tokens, start
        while tokens[position][:1] == "%":
            if position != start and "\n" not in self._gap(start) and tokens[start - 1] != "{":
                break
            position += 3 if tokens[position + 1] == ":" else 1
            if tokens[position] == "=":
                return position + 1
            if tokens[position] != ",":
                break
            position += 1
        return start

    def _gap(self, position: int) -> str:
        """The spaces and comments before a token."""
        text = self.text
        if not text.tokens[position]:
            return ""
        return text.source.text[text.offsets[position - 1] + len(text.tokens[position - 1]) : text.offsets[position]]

    def _indentation(self, position: int) -> int:
        offset: int = self.text.offsets[position]
        return offset - self.text.source.text.rfind("\n", 0, offset)


def with_one_definition_each(ops: Sequence[Op]) -> tuple[Op, ...]:
    """A foreign op only refers to its symbol if another defines it: one that we know, or one with a body."""
    defined, settled = {op.symbol for op in ops if TEXT not in op.attrs}, list(ops)
    for number, op in sorted(enumerate(ops), key=lambda each: not each[1].regions):
        if TEXT in op.attrs and (name := op.symbol) is not None:
            if name in defined:
                others = op.attrs.get(SYMBOLS)
                used = dict.fromkeys((SymbolRefAttr(name), *(others.items if isinstance(others, ir.ArrayAttr) else ())))
                settled[number] = op.replace(attrs={"sym_name": None, SYMBOLS: ir.ArrayAttr(tuple(used))})
            defined.add(name)
    return tuple(settled)
