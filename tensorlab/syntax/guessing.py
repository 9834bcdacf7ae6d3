"""Finding the types of the values that foreign ops define, where the text tells them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, islice, product

from tensorlab import ir
from tensorlab.ir import Op, Type, Value
from tensorlab.ir.types import OpaqueType
from tensorlab.ir.values import set_type
from tensorlab.ir.verifier import check_inputs, check_op, naming
from tensorlab.syntax.attribute_parser import AttributeParser
from tensorlab.syntax.draft import Draft

UNKNOWN_TYPE = OpaqueType("!tensorlab.unknown")
"""Of a value that is used above its definition, until that is read, and of one whose type the text never tells."""

_MAX_TRIES = 64
_COMPARES = re.compile(r"cmp|equal|less|greater|order|dot|\.(eq|ne|lt|le|gt|ge)\b", re.IGNORECASE)


class Guesses(dict[Value, Type | None]):
    """The values that foreign ops define, each with the type that their text suggests.

    An op that we know says for certain what types its operands have, so a guess counts only if no such op uses it.
    """

    def type_of(self, value: Value) -> Type | None:
        return self.get(value) if value.type is UNKNOWN_TYPE else value.type

    def learn(self, text: AttributeParser, outline: Sequence[int], op: Op) -> None:
        """Reads the types that end a foreign op. `outline` has the positions of its tokens outside all brackets."""
        marks = {text.tokens[position]: position for position in outline}
        colon = marks.get(":")
        arrow = marks.get("->") or (marks["to"] if colon and marks.get("to", 0) > colon else None)
        stated = _types_at(text, colon + 1) if colon and colon < (arrow or colon + 1) else []
        if len(stated) == len(op.operands) and (arrow or not op.results):
            for value, type in zip(op.operands, stated, strict=True):
                if value in self and self[value] is None:
                    self[value] = type
        if arrow:
            given = _types_at(text, arrow + 1)
        else:
            is_plain = not any(text.tokens[position][0] in '["(' for position in outline)
            given = stated if self._are_results(stated, op, is_plain) else []
        self.update(dict.fromkeys(op.results))
        if len(given) >= len(op.results):
            self.update(zip(op.results, given, strict=False))

    def _are_results(self, stated: Sequence[Type], op: Op, is_plain: bool) -> bool:
        """Without an arrow, the types may be the operands': `llvm.extractvalue %s[0] : !llvm.struct<(f32)>`."""
        if len(stated) != len(op.results):
            return False
        taken = set(map(self.type_of, op.operands))
        if None not in taken and taken.isdisjoint(stated):
            return True
        is_arithmetic = is_plain and len(op.operands) > 1 and not _COMPARES.search(op.name)
        return is_arithmetic and taken <= {None, *stated[:1]}

    def learn_from_user(self, op: Op, draft: Draft) -> None:
        """An op that we know leaves out the types that go without saying: they are those with which it verifies."""
        values = [value for value in dict.fromkeys(op.operands) if value.type is UNKNOWN_TYPE and value in self]
        if not values:
            return
        with naming(op):
            slots = zip(op.decl.operands, op.decl.operand_groups(op), strict=True)
        constraints = {value: slot.constraint for slot, group in slots for value in group}
        near, choices = _types_near(op, draft), []
        for value in values:
            types = dict.fromkeys((constraints[value].only, self[value], *near))
            choices.append([each for each in types if each and constraints[value].accepts(each)] or [UNKNOWN_TYPE])
        tries = list(islice(product(*choices), _MAX_TRIES))
        for chosen in *tries, tries[0]:  # If none will do, the verifier explains the likeliest.
            for value, type in zip(values, chosen, strict=True):
                set_type(value, type)
            if len(tries) == 1 or _verifies(op, draft):
                return

    def settle(self) -> None:
        for value, type in self.items():
            if type is not None and value.type is UNKNOWN_TYPE:
                set_type(value, type)


def _types_near(op: Op, draft: Draft) -> list[Type]:
    """Those of indices and conditions, those that the op does state, and their elements."""
    stated = [*chain(draft.all_results or (), *draft.results.values()), *ir.types_of(op.operands)]
    elements = [type.element for type in stated if isinstance(type, ir.ShapedType)]
    masks = [type.with_scalar(ir.i1) for type in stated if isinstance(type, ir.TensorType | ir.VectorType)]
    return [type for type in (ir.index, ir.i1, *stated, *elements, *masks) if type is not UNKNOWN_TYPE]


def _verifies(op: Op, draft: Draft) -> bool:
    try:
        check_inputs(op)
        types = draft.result_list(op.operands) or op.decl.infer_results(op) or ()
        check_op(op.replace(results=map(Value, types)))
    except ir.Error:
        return False
    return True


def type_at(text: AttributeParser, position: int) -> Type | None:
    return next(iter(_types_at(text, position, most=1)), None)


def _types_at(text: AttributeParser, position: int, most: int | None = None) -> list[Type]:
    """The types that are listed here, in parentheses or not, up to whatever is not a type."""
    resume, depth, types = text.position, text.depth, list[Type]()
    text.position = position + (most is None and text.tokens[position] == "(")
    try:
        while text.at_type() and len(types) != most:
            types.append(text.type())
            if text.peek() == "{" and text.peek(1)[:1] == "%" and text.peek(2) != "=":  # IREE's sizes.
                text.balanced()
            if text.accept("in"):  # The value is what holds it: `tensor<4xf32> in !stream.resource<*>`.
                types[-1] = text.type()
            if not text.accept(","):
                break
    except ir.ParseError:  # A foreign op may spell types in its own way.
        pass
    text.position, text.depth = resume, depth
    return types
