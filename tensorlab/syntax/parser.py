"""Reading ops, blocks and regions, and connecting each name to its value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NoReturn, TypeVar, cast

from tensorlab import ir
from tensorlab.ir import Block, Label, Op, OpDecl, ParseError, Region, Type, Value, counted, suggestion
from tensorlab.ir.declaration import unknown_decl
from tensorlab.ir.dialect import is_foreign, is_misspelt, unknown_op_message
from tensorlab.ir.implied import completed
from tensorlab.ir.locations import Source, TextLocation
from tensorlab.ir.values import set_type
from tensorlab.ir.verifier import check_inputs, naming
from tensorlab.syntax.attribute_parser import AttributeParser, StoredWeights
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.foreign import ForeignOp, with_one_definition_each
from tensorlab.syntax.guessing import UNKNOWN_TYPE, Guesses
from tensorlab.syntax.repeats import Repeats
from tensorlab.syntax.scanner import is_word

T = TypeVar("T")

_MAX_RESULTS = 100_000
_DEFINED = -1


class Parser(AttributeParser):
    def __init__(self, source: Source, stored: StoredWeights | None = None) -> None:
        super().__init__(source, stored)
        self._values: dict[str, Value] = {}
        """The values in scope, in order of definition."""
        self._pending: dict[str, tuple[Value, int]] = {}
        """Values that were used above their definition, and the position of the first use."""
        self._labels: dict[str, tuple[Label, int]] = {}
        """The blocks named in this region, with the position of the first mention until they are `_DEFINED`."""
        self._enclosing: list[OpDecl] = [ir.op_decl("builtin.module")]
        self._decls: dict[str, OpDecl] = {}
        self._read_before: dict[Hashable, object] = {}
        self._repeats = Repeats(self.tokens)
        self.guesses = Guesses()
        self._foreign: list[ForeignOp] = []
        """Those being read, from the outermost."""
        self._has_foreign = False

    def module(self) -> ir.Module:
        """The whole text. Ops that are not inside one `module` are given one."""
        ops = []
        while token := self.peek():
            if token[0] in "#!" and len(token) > 1:
                self.alias_definition()
            elif token == "{-#":
                self.file_metadata()
            else:
                ops.append(self.op())
        self._require_definitions()
        self._require_blocks()
        self.guesses.settle()
        if len(ops) == 1 and ops[0].decl is self._enclosing[0]:
            return ir.Module(ops[0])
        return ir.Module(
            Op(self._enclosing[0], regions=(Region((Block(self._settled(ops)),)),), location=self.location(0))
        )

    # Ops.

    def op(self) -> Op:
        first = self.position
        names = self._result_names() if self.tokens[first][:1] == "%" else ()
        start = self.position
        if self._foreign or not (repeat := self._repeats.find(start, self._values, self._enclosing[-1])):
            return self._new_op(names, first)
        (decl, attrs, types), operands, self.position = repeat
        location = self._location_of_op(start)
        return Op(decl, operands, self._define_results(names, types, decl, first), attrs, (), (), location)

    def _new_op(self, names: Sequence[tuple[str, int]], first: int) -> Op:
        start, is_certain = self.position, not (self._foreign or self._pending or self.guesses)
        try:
            if self.tokens[start][:1] == '"':
                draft = self._generic_form()
            else:
                decl = self._decls.get(self.tokens[start]) or self._decl_with_form()
                if not decl.form or ("terminator" in decl.traits and self._is_in_foreign_kin(decl)):
                    return self._foreign_op(unknown_decl(decl.name), names, first)
                draft = self._custom_form(decl)
            end, location = self.position, self._location_of_op(start)
            decl, operands = draft.decl, draft.operand_list()
            attrs = decl.wrap_attrs(draft.attrs) if draft.attrs else ir.NO_ATTRS
            regions, successors = tuple(draft.regions), tuple(draft.successors)
            if self.guesses:
                self.guesses.learn_from_user(Op(decl, operands, (), attrs, regions, successors, location), draft)
            types = draft.result_list(operands)
            if types is None or UNKNOWN_TYPE in types:
                types = self._inferred(Op(decl, operands, (), attrs, regions, successors, location))
            elif "extra_results" in decl.traits and 0 < len(types) < len(decl.results):
                types = [*types, *self._inferred(Op(decl, operands, (), attrs, location=location))[len(types) :]]
            results = self._define_results(names, types, decl, first)
        except ir.Error as error:
            raise error.at(self.location(start)) from error.__cause__
        op = Op(decl, operands, results, attrs, regions, successors, location)
        if regions:
            return completed(op)
        if is_certain and set(results).isdisjoint(operands):
            self._repeats.remember(op, start, end, self._values, self._enclosing[-1])
        return op

    def _location_of_op(self, start: int) -> TextLocation:
        stated = self.stated_location() if self.tokens[self.position] == "loc" else None
        return TextLocation(self.source, self.offsets[start], stated)

    def _result_names(self) -> list[tuple[str, int]]:
        """`%a, %b:2 =`: each name, and how many results it stands for."""
        tokens, position = self.tokens, self.position
        if tokens[position + 1] == "=" and "#" not in tokens[position] and tokens[position] != "%":
            self.position += 2
            return [(tokens[position], 1)]
        names = self.separated(lambda: ("%" + self.new_name(), self.integer() if self.accept(":") else 1))
        if not all(0 < count <= _MAX_RESULTS for _, count in names):
            self.fail(f"a name stands for between 1 and {_MAX_RESULTS:,} results.", position)
        self.expect("=")
        return names

    def _custom_form(self, decl: OpDecl) -> Draft:
        self.position += 1
        draft = Draft(decl)
        self._enclosing.append(decl)
        decl.form.parse(self, draft)
        self._enclosing.pop()
        return draft

    def _decl_with_form(self) -> OpDecl:
        """Of the op whose name comes next. Only a foreign op's has no form."""
        name = self.peek()
        decl = self._find_decl(name)
        if decl.form is None and "unknown" not in decl.traits:
            self.fail(f"'{decl.name}' has only the generic form: \"{decl.name}\"(operands) : (types) -> types.")
        if name == decl.name:  # A short name means different ops in different places.
            self._decls[name] = decl
        return decl

    def _is_in_foreign_kin(self, decl: OpDecl) -> bool:
        """A foreign op's terminator is foreign too if it is of the same dialect, as IREE's `flow.return` is."""
        around = self._enclosing[-1]
        return "unknown" in around.traits and around.name.partition(".")[0] == decl.name.partition(".")[0]

    def _find_decl(self, name: str) -> OpDecl:
        if not is_word(name):
            self.expected("an op")
        if decl := ir.find_op(name):
            return decl
        if "." not in name and name != "module" and self._foreign and self._enclosing[-1] is self._foreign[-1].decl:
            return unknown_decl(f"{self._enclosing[-1].name.partition('.')[0]}.{name}")  # Its default dialect.
        around = [decl.name.partition(".")[0] for decl in self._enclosing[-1:] if "default_dialect" in decl.traits]
        implied = *around, "func", "builtin"
        for dialect_name in implied:
            if decl := ir.find_op(f"{dialect_name}.{name}"):
                return decl
        if "." not in name.strip(".") or not is_foreign(name) or is_misspelt(name):
            self.fail(unknown_op_message(name, implied))
        return unknown_decl(name)

    def _foreign_op(self, decl: OpDecl, names: Sequence[tuple[str, int]], first: int) -> Op:
        start, self._has_foreign = self.position, True
        is_declaration = not names and all(each.holds_symbols for each in self._foreign[-1:])
        is_declaration &= not self._enclosing[-1].traits.isdisjoint(("symbol_table", "unknown"))
        self._foreign.append(foreign := ForeignOp(decl, self, self, first, is_declaration))
        self._enclosing.append(decl)
        draft = foreign.read()
        self._enclosing.pop()
        self._foreign.pop()
        results = self._define_results(names, [UNKNOWN_TYPE] * sum(count for _, count in names), decl, first)
        location = TextLocation(self.source, self.offsets[start], foreign.location)
        parts = ir.DictAttr.of(draft.attrs), tuple(draft.regions), tuple(draft.successors)
        op = Op(decl, draft.operand_list(), results, *parts, location)
        self.guesses.learn(self, foreign.outline, op)
        return op

    def _generic_form(self) -> Draft:
        start, name = self.position, self.string()
        decl = ir.find_op(name)
        if decl is None and not is_foreign(name):
            self.fail(unknown_op_message(name), start)
        decl = None if decl and "terminator" in decl.traits and self._is_in_foreign_kin(decl) else decl
        operands = self.bracketed("(", self.operand, ")")
        successors = self.bracketed("[", self.successor, "]") if self.peek() == "[" else []
        properties = {}
        if self.accept("<"):
            properties = self.attr_dict()
            self.expect(">")
        draft = Draft(decl or unknown_decl(name, tuple(sorted(properties))))
        draft.all_operands, draft.successors, draft.attrs = operands, successors, properties
        if self.accept("("):
            self._enclosing.append(draft.decl)
            draft.regions = self.separated(self.region)
            self._enclosing.pop()
            self.expect(")")
        self.attributes_into(draft)
        self.expect(":")
        draft.all_results = self.signature_of(operands)
        return draft

    def attributes_into(self, draft: Draft) -> None:
        """Adds `{name = value}` to the draft, if it comes next."""
        if self.tokens[self.position] == "{":
            start, attrs = self.position, self.attr_dict()
            for name in attrs.keys() & draft.attrs.keys():
                self.fail(f"the attribute '{name}' is given twice.", start)
            draft.attrs.update(attrs)

    def once(self, read: Callable[[Parser], T]) -> T:
        """`read(self)`, for attributes in braces that a text repeats many times. The same text is read only once."""
        start, tokens = self.position, self.tokens
        try:
            end = tokens.index("}", start) + 1 if tokens[start] == "{" else start
        except ValueError:
            end = start
        if (key := (read, *tokens[start:end])) in self._read_before:
            self.position = end
            return cast(T, self._read_before[key])
        found = read(self)
        if self.position == end:
            self._read_before[key] = found
        return found

    def signature_of(self, operands: Sequence[Value]) -> list[Type]:
        """Reads `(operand types) -> result types`, checks the former, and gives the latter."""
        start, inputs = self.position, self.bracketed("(", self.type, ")")
        self.check_types(operands, inputs, start)
        self.expect("->")
        return self.result_types()

    def _inferred(self, op: Op) -> list[Type]:
        if UNKNOWN_TYPE in ir.types_of(op.operands):
            for name in (name for name, (value, _) in self._pending.items() if value in op.operands):
                self._undefined(name)
        with naming(op):
            check_inputs(op)
            if (types := op.decl.infer_results(op)) is None:
                raise ParseError("needs its result types to be written out.")
        return list(types)

    # Values.

    def operand(self) -> Value:
        token = self.tokens[self.position]
        value = self._values.get(token) or self._forward_reference(token)
        self.position += 1
        return value

    def knows(self, name: str) -> bool:
        """Whether a value of this name is in scope, or has been used above its definition."""
        return name.partition("#")[0] in self._values or name in self._pending

    def at_operand(self, ahead: int = 0) -> bool:
        """Whether an operand comes next, and not the name of the next op's result."""
        position = self.position + ahead
        return self.tokens[position][:1] == "%" and self.tokens[position + 1] != "="

    def operands(self) -> list[Value]:
        """Any number of operands, with commas between. A comma that something else follows is left."""
        values = [self.operand()] if self.at_operand() else []
        while values and self.tokens[self.position] == "," and self.at_operand(1):
            self.position += 1
            values.append(self.operand())
        return values

    def check_types(self, values: Sequence[Value], types: Sequence[Type], position: int | None = None) -> None:
        """The text says that these operands have these types."""
        position = self.position - 1 if position is None else position
        if len(values) != len(types):
            self.fail(f"{counted(len(types), 'type')} given for {counted(len(values), 'operand')}.", position)
        for value, type in zip(values, types, strict=True):
            if value.type is UNKNOWN_TYPE:
                set_type(value, type)
            elif value.type is not type:
                self.fail(f"%{value.name} has the type {value.type}, not {type}.", position)

    def new_name(self) -> str:
        """The name of a value that is being defined, without its `%`."""
        token = self.tokens[self.position]
        if token[:1] != "%" or "#" in token or token == "%":
            self.expected("a name such as %x")
        self.position += 1
        return token[1:]

    def argument(self) -> Value:
        """`%name: type`, to be passed to `region`."""
        name = self.new_name()
        self.expect(":")
        return Value(self.type(), name)

    def _forward_reference(self, token: str) -> Value:
        if token[:1] != "%" or token == "%":
            self.expected("an operand such as %x")
        name, _, number = token.partition("#")
        if name in self._values:
            if number.strip("0"):
                self.fail(f"{name} has no result #{number}.")
            return self._values[name]
        key = token if number.strip("0") else name
        if key not in self._pending:
            self._pending[key] = Value(UNKNOWN_TYPE, name[1:]), self.position
            if self._mentions[name] < 2 and not number:
                self._undefined(key)
        return self._pending[key][0]

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(self.tokens)

    def _undefined(self, name: str) -> NoReturn:
        position = self._pending[name][1]
        nearby = {token for token in self.tokens[max(0, position - 5000) : position] if token[:1] == "%"}
        hint = "" if name[1:].isdigit() else suggestion(name, sorted(nearby - self._pending.keys()))
        self.fail(f"{name} is not defined here.{hint}", position)

    def _require_definitions(self) -> None:
        for name in self._pending:
            self._undefined(name)

    def _define(self, key: str, type: Type, position: int) -> Value:
        if key in self._values:
            self.fail(f"{key} is already defined.", position)
        if self._pending and key in self._pending:
            value, used_at = self._pending.pop(key)
            if type is not UNKNOWN_TYPE:
                self.check_types([value], [type], used_at)
        else:
            value = Value(type, key[1:].partition("#")[0])
        self._values[key] = value
        return value

    def _define_results(
        self, names: Sequence[tuple[str, int]], types: Sequence[Type], decl: OpDecl, position: int
    ) -> tuple[Value, ...]:
        if len(types) == 1 == len(names) == names[0][1]:
            return (self._define(names[0][0], types[0], position),)
        if not names:
            return tuple([Value(type) for type in types])
        if (named := sum(count for _, count in names)) < len(types) and "extra_results" in decl.traits:
            return (*self._define_results(names, types[:named], decl, position), *map(Value, types[named:]))
        if named != len(types):
            self.fail(f"'{decl.name}' has {counted(len(types), 'result')}, but {named} named.", position)
        keys = [f"{name}#{number}" if number else name for name, count in names for number in range(count)]
        return tuple([self._define(key, type, position) for key, type in zip(keys, types, strict=True)])

    # Regions.

    def region(self, args: Sequence[Value] | None = None, terminator: str | None = None) -> Region:
        """`{ ... }`. `args` are the entry block's, if the op's syntax has named them.

        With `terminator`, the region has at least one block, which gets that op if it ends in no terminator.
        """
        start = self.position
        self.expect("{")
        self.descend()
        outer = self._values, self._pending, self._labels
        isolated, self._labels = "isolated" in self._enclosing[-1].traits, {}
        if isolated:
            self._values, self._pending = {}, {}
        outside = len(self._values)

        blocks = []
        if args or self.peek()[:1] not in ("^", "}"):
            blocks.append(self._unlabelled_block(tuple(args or ()), start))
        while self.peek()[:1] == "^":
            blocks.append(self._labelled_block())
        self.expect("}")

        self._require_blocks()
        if isolated:
            self._require_definitions()
        while len(self._values) > outside:
            self._values.popitem()
        self._values, self._pending, self._labels = outer
        self.depth -= 1
        if terminator:
            blocks[-1:] = [self._terminated(blocks[-1] if blocks else Block(), terminator)]
        return Region(tuple(blocks))

    def _terminated(self, block: Block, terminator: str) -> Block:
        if block.ops and "terminator" in block.terminator.decl.traits:
            return block
        return block.with_ops([*block.ops, Op(ir.op_decl(terminator), location=self.location(self.position - 1))])

    def _unlabelled_block(self, args: tuple[Value, ...], position: int) -> Block:
        if self.peek()[:1] == "^":
            self.fail("the first block takes the arguments named above, so it cannot have a label.")
        for arg in args:
            if self._values.setdefault(f"%{arg.name}", arg) is not arg:
                self.fail(f"%{arg.name} is already defined.", position)
        return Block(self._ops(), args)

    def _labelled_block(self) -> Block:
        start, label = self.position, self.successor()
        if self._labels[self.tokens[start]][1] == _DEFINED:
            self.fail(f"the block ^{label.name} is already defined.", start)
        self._labels[self.tokens[start]] = label, _DEFINED
        args = self.bracketed("(", self._block_argument, ")") if self.peek() == "(" else []
        self.expect(":")
        return Block(self._ops(), tuple(args), label)

    def _block_argument(self) -> Value:
        start, arg = self.position, self.argument()
        self.stated_location()
        return self._define(f"%{arg.name}", arg.type, start)

    def _ops(self) -> tuple[Op, ...]:
        ops, tokens = [], self.tokens
        while tokens[self.position][:1] not in ("}", "^", ""):
            ops.append(self.op())
        return self._settled(ops)

    def _settled(self, ops: Sequence[Op]) -> tuple[Op, ...]:
        return with_one_definition_each(ops) if self._has_foreign else tuple(ops)

    def successor(self) -> Label:
        token = self.peek()
        if token[:1] != "^" or token == "^":
            self.expected("a block such as ^done")
        label, _ = self._labels.setdefault(token, (Label(token[1:]), self.position))
        self.position += 1
        return label

    def _require_blocks(self) -> None:
        for name, (_, position) in self._labels.items():
            if position != _DEFINED:
                self.fail(f"the block {name} is not defined in this region.{suggestion(name, self._labels)}", position)
