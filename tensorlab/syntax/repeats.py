"""Reading an op once for all its repeats: most ops' texts differ from an earlier one only in their operands' names."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from tensorlab.ir import DictAttr, Op, OpDecl, Type, Value, types_of

_MAX_TOKENS = 128
_MAX_LAYOUTS = 16

Reading = tuple[OpDecl, DictAttr, tuple[Type, ...]]
"""What an op's text says besides its operands: its declaration, its attributes and the types of its results."""

_Layout = tuple[int, tuple[int, ...]]
"""How many tokens an op takes, and which of them are its operands, counting from its name."""


class Repeats:
    """`values` are those in scope, by name. `around` is the enclosing op, on which a short name's meaning depends."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self._layouts: dict[str, list[_Layout]] = {}
        self._readings: dict[Hashable, Reading] = {}

    def find(
        self, start: int, values: Mapping[str, Value], around: OpDecl
    ) -> tuple[Reading, tuple[Value, ...], int] | None:
        """If the op whose name is at `start` is a repeat: how it was read, its own operands, and where it ends."""
        for length, places in self._layouts.get(self._tokens[start], ()):
            key, operands = self._abstract(start, length, places, values, around)
            if reading := self._readings.get(key):
                return reading, operands, start + length
        return None

    def remember(self, op: Op, start: int, end: int, values: Mapping[str, Value], around: OpDecl) -> None:
        """Only an op whose text names each operand once will do, and no other value."""
        if op.regions or op.successors or end - start > _MAX_TOKENS:
            return
        named = [(values.get(token), at) for at, token in enumerate(self._tokens[start:end]) if token[0] == "%"]
        place_of = dict(named)
        if len(named) != len(op.operands) or place_of.keys() != set(op.operands):
            return
        layout = end - start, tuple([place_of[operand] for operand in op.operands])
        layouts = self._layouts.setdefault(self._tokens[start], [])
        if layout not in layouts and len(layouts) < _MAX_LAYOUTS:
            layouts.append(layout)
        if key := self._abstract(start, *layout, values, around)[0]:
            self._readings[key] = op.decl, op.attrs, types_of(op.results)

    def _abstract(
        self, start: int, length: int, places: Sequence[int], values: Mapping[str, Value], around: OpDecl
    ) -> tuple[Hashable, tuple[Value, ...]]:
        """The tokens with each operand's type in place of its name, and the operands."""
        end, tokens, operands = start + length, self._tokens, []
        if end + 1 >= len(tokens):
            return None, ()
        # What follows tells that the op ends here. A value's name does so only by the token after it.
        follower = "%" + tokens[end + 1] if tokens[end][:1] == "%" else tokens[end]
        words: list[Hashable] = [*tokens[start:end], follower, around]
        for at in places:
            # A value that is named twice may be one operand, as in `affine.load %m[%i, %i]`.
            if (value := values.get(tokens[start + at])) is None or value in operands:
                return None, ()
            words[at] = value.type
            operands.append(value)
        return tuple(words), tuple(operands)
