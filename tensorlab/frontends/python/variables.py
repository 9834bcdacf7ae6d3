"""Where a function's variables live, and what becomes of them where paths meet.

A scalar variable is a `memref.alloca` for each type that it has. Where paths meet, each of them moves
the variable to one home, of a kind that holds all of theirs. An array that depends on
the path is copied to a buffer of its own, or else is a `Choice`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tensorlab.frontends.python.choices import Choice, case_of, choices_in, tabulate, without_choices
from tensorlab.frontends.python.code import Binding, Code, Names, Path
from tensorlab.frontends.python.overflow import Check, carried_limit, exactness, stays_within, unchecked
from tensorlab.frontends.python.primitives import convert, same_size
from tensorlab.frontends.python.resizable import Resizable, may_resize
from tensorlab.frontends.python.unions import TAG, hold, holding, may_wrap
from tensorlab.frontends.python.values import (
    BOOL,
    INDEX,
    INT,
    KNOWN_NUMBERS,
    UNLIMITED,
    Buffer,
    Kind,
    Number,
    Object,
    View,
    are_alike,
    describe,
    have_one_sign,
    is_array,
    is_natural,
    leaves,
    limit_of,
    sequence_like,
    shape_of,
    static,
)
from tensorlab.frontends.python.varying import copy_of, settle, varies
from tensorlab.frontends.python.views import copy_elements, in_memory, put, read
from tensorlab.ir import Builder, MemRefType, Type, UnsupportedError, Value, i1

HIDDEN = "."
"""Starts the name of a variable that the source does not have. Such a variable counts as live."""
_FLAG = f"{HIDDEN}assigned."


@dataclass(frozen=True)
class Slot:
    memref: Value
    kind: Kind
    is_natural: bool = False
    limit: int = UNLIMITED
    source: Number | None = None
    """What was stored, if only one assignment reaches here."""
    tag: Value | None = None
    """The variable that holds the number's tag."""
    fits: Value | None = None
    """The variable that tells whether the integer is whole, or only its low 64 bits. No error is due until a use."""


def flag_of(name: str) -> str:
    """The hidden variable that tells whether this one is assigned. It exists only if that is in doubt."""
    return f"{_FLAG}{name}"


def _places(binding: Binding, home: Binding) -> Iterator[tuple[Binding, Binding]]:
    """Each part of a binding, with its part of the home."""
    if isinstance(home, tuple):
        for pair in zip(binding, home, strict=True):
            yield from _places(*pair)
    else:
        yield binding, home


def is_same(a: Binding, b: Binding) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return are_alike(a, b) and all(map(is_same, a, b))
    if type(a) is not type(b) or not isinstance(a, (Slot, View, str, np.dtype, *KNOWN_NUMBERS)):
        return a is b
    return bool(a == b) and (not isinstance(a, KNOWN_NUMBERS) or have_one_sign(a, b))


def _is_scalar(binding: Binding) -> bool:
    """An array of rank 0 counts as one."""
    return isinstance(binding, (Slot, Number, View, *KNOWN_NUMBERS)) and not shape_of(binding)


def _has_several_cases(binding: Binding) -> bool:
    return isinstance(binding, Slot | Number) and len(binding.kind.cases) > 1


def _may_have_overflowed(binding: Binding) -> bool:
    if isinstance(binding, Slot):
        return bool(binding.fits) or _may_have_overflowed(binding.source)
    return isinstance(binding, Number) and bool(binding.checks)


def _is_python_int(kind: Kind) -> bool:
    return kind.tag == INT.tag and len(kind.cases) <= 1


def _holding_arrays(arrays: Sequence[View]) -> Kind:
    kind = holding(arrays)
    return kind if may_wrap(kind) else Kind(kind.dtype)


def _example(binding: Binding) -> Object:
    """Something of the binding's kind."""
    return Number(binding.memref, binding.kind, limit=binding.limit) if isinstance(binding, Slot) else binding


class Variables:
    """Those of one call of a function."""

    def __init__(self, code: Code) -> None:
        self.code, self.born = code, code.clock
        self._slots: dict[tuple[str, Type], Value] = {}

    def slot(self, name: str, kind: Kind) -> Slot:
        if (key := (name, kind.type)) not in self._slots:
            b = Builder(self.code.location)
            self._slots[key] = b.memref.alloca(results=MemRefType((), kind.type), name=_shown(name))
            if kind.type is i1:  # A branch on flags becomes an `and`, which would spread the poison of an unset one.
                b.memref.store(b.constant(False, i1), self._slots[key])
            self.code.slots[self._slots[key]] = b.ops
        has_tag = self.code.has_tags and len(kind.cases) > 1
        return Slot(self._slots[key], kind, tag=self.slot(f"{name}.type", TAG).memref if has_tag else None)

    def bind(self, name: str, x: Object) -> Binding:
        """Assigns a value, and gives what the name is then bound to."""
        if isinstance(x, tuple):
            return sequence_like(x, (self.bind(f"{name}.{at}", item) for at, item in enumerate(x)))
        if any(each.depth for each in self.code.formulas.of(x).values()):  # With a name, it may be used many times.
            settle(self.code, x)
        if not isinstance(x, Number) or x.value in self.code.bounds.sizes:
            return x  # Like a constant, a symbolic size needs no variable, which lets shapes be seen to be equal.
        if x.shape:
            return in_memory(self.code, x, _shown(name))
        slot = self.slot(name, x.kind)
        slot = replace(slot, is_natural=is_natural(x), limit=x.limit, source=x, tag=x.tag and slot.tag)
        self._deposit(x, slot)
        return slot

    def value(self, binding: Binding) -> Object:
        if isinstance(binding, Slot):
            loaded = self.code.emit("memref.load", binding.memref)
            if binding.source:
                self.code.bounds.equate(loaded, binding.source.value)
            checks = binding.source.checks if binding.source else ()
            if binding.fits:
                fits = self.code.emit("memref.load", binding.fits)
                checks = (Check(self.code, lambda: fits, is_stored=True),)
            tag = binding.tag and self.code.emit("memref.load", binding.tag)
            return Number(loaded, binding.kind, (), binding.is_natural, binding.limit, checks, tag)
        return sequence_like(binding, map(self.value, binding)) if isinstance(binding, tuple) else self._sized(binding)

    def entered(self, names: Names) -> Names:
        """The names after paths have met. A home whose sizes are in variables becomes the array that it holds."""
        return {name: self._sized(binding) for name, binding in names.items()}

    def _sized(self, binding: Binding) -> Binding:
        if isinstance(binding, tuple) and any(isinstance(leaf, Resizable) for leaf in leaves(binding)):
            return sequence_like(binding, map(self._sized, binding))
        return binding.view(self.code) if isinstance(binding, Resizable) else binding

    # Where paths meet.

    def choose(
        self, name: str, condition: Value, if_true: Callable[[], Object], if_false: Callable[[], Object], names: Names
    ) -> Object:
        """A conditional expression, where these names are bound."""
        paths = []
        for arm in if_true, if_false:
            with self.code.inside(self.code.child()) as block:
                paths.append(Path(block, {name: arm()}))
        home = self.home(name, [path.names[name] for path in paths])
        for path in paths:
            self.move(Path(path.block, names | path.names), {name: home}, names.keys())
        self.code.nest("flow.if", [condition], *(path.block for path in paths))
        return self.value(home)

    def join(self, paths: Sequence[Path], live: Set[str]) -> Names | None:
        """The names after the paths have met in the present block, before the op that holds them is added."""
        if not paths:
            return None
        paths = without_choices(self.code, paths)
        for name in dict.fromkeys(name.removeprefix(_FLAG) for path in paths for name in path.names):
            is_missed = name in live and any(name not in path.names for path in paths)
            if is_missed or any(flag_of(name) in path.names for path in paths):
                paths = [Path(block, {flag_of(name): name in bound} | bound) for block, bound in paths]
        names, homes = {}, self.choices([path.names for path in paths], live)
        for name in dict.fromkeys(name for path in paths for name in path.names):
            if name not in homes and (name in live or name.startswith(HIDDEN)):
                bindings = [path.names[name] for path in paths if name in path.names]
                is_agreed = len(bindings) == len(paths) and all(is_same(each, bindings[0]) for each in bindings)
                if is_agreed and self._lasts(bindings[0]):
                    names[name] = bindings[0]
                else:
                    homes[name] = self.home(name, bindings)
        for path in paths:
            self.move(path, homes, live)
        return names | homes

    def choices(self, paths: Sequence[Names], among: Set[str]) -> Names:
        """Homes for those of these names that stand, on each path, for an array that outlasts it."""
        if not self.code.avoids_copies:
            return {}
        others = {name for path in paths for name, x in path.items() if not (isinstance(x, View) and self._lasts(x))}
        arrays = [{name: x for name, x in path.items() if name in among and name not in others} for path in paths]
        return tabulate(self.slot(f"{HIDDEN}case", INDEX).memref, arrays)

    def _lasts(self, binding: Binding) -> bool:
        """Whether all that it refers to is visible in the present block."""
        values: list[Object] = []
        for leaf in leaves(binding):
            if isinstance(leaf, View):
                values += [leaf.buffer.memref] * bool(leaf.buffer.born) + [*leaf.offsets, *leaf.shape]
                values += [stride for axis in leaf.axes for stride, _ in axis.steps]
            elif isinstance(leaf, Number):
                values.append(leaf.value)
            elif isinstance(leaf, Slot) and leaf.source and leaf.source.checks:
                values.append(leaf.source.value)
        return all(self.code.sees(value) for value in values if isinstance(value, Value))

    def home(self, name: str, bindings: Sequence[Binding], is_carried: bool = False) -> Binding:
        """A place that can hold any of these. Without any, it is for the kind that gives way to all others."""
        first: Binding = bindings[0] if bindings else None
        are_arrays = bool(bindings) and all(map(is_array, bindings))
        if all(map(_is_scalar, bindings)) and not are_arrays:
            numbers = [*map(_example, bindings)] or [False]
            slot, limits = self.slot(name, holding(numbers, is_carried)), [*map(limit_of, numbers)]
            is_tagged = all(each.tag for each in bindings if _has_several_cases(each))
            limit = (carried_limit if is_carried else max)(limits) if slot.kind.tag == INT.tag else UNLIMITED
            if _is_python_int(slot.kind) and any(map(_may_have_overflowed, bindings)):
                slot = replace(slot, fits=self.slot(f"{name}.fits", BOOL).memref)
            return replace(slot, limit=limit, tag=slot.tag if is_tagged else None)
        if all(are_alike(each, first) for each in bindings):
            columns = enumerate(zip(*bindings, strict=True))
            return sequence_like(first, (self.home(f"{name}.{at}", items, is_carried) for at, items in columns))
        if all(is_same(each, first) for each in bindings) and self._lasts(first):
            return first
        is_ranked = are_arrays and all(len(each.shape) == len(first.shape) for each in bindings)
        if is_ranked and may_resize(self.code, shapes := [each.shape for each in bindings]):
            sizes = (self.slot(f"{name}.size.{axis}", INDEX).memref for axis in range(len(first.shape)))
            if resizable := Resizable.holding(self.code, _holding_arrays(bindings), shapes, [*sizes]):
                return resizable
        if are_arrays and all(static(each.shape) == static(first.shape) for each in bindings):
            return self._buffer(name, bindings).whole
        shown = " on one path and ".join(list(dict.fromkeys(describe(_example(each)) for each in bindings))[:2])
        raise UnsupportedError(f"{_subject(name)} is {shown} on another, and no type holds both.")

    def _buffer(self, name: str, arrays: Sequence[View]) -> Buffer:
        shapes = (array.shape for array in arrays)
        shape = next((shape for shape in shapes if all(map(self.code.sees, shape))), None)
        if shape is None:
            raise UnsupportedError(f"{_subject(name)} is needed after the block in which its shape is computed.")
        kind = _holding_arrays(arrays)
        buffer = self.code.allocate(kind, shape, _shown(name))
        buffer.kind = kind
        buffer.has_gaps = any(isinstance(array, View) and array.buffer.has_gaps for array in arrays)
        return buffer

    def misfits(self, names: Names, homes: Names, since: int) -> list[str]:
        """Those of the names that `move` cannot put in their homes."""
        choices = choices_in(homes)
        has_case = case_of(choices, names) is not None
        return [
            name
            for name, home in homes.items()
            if name in names and not (has_case if name in choices else self._suits(home, names[name], since))
        ]

    def _suits(self, home: Binding, binding: Binding, since: int) -> bool:
        """A buffer that is older than `since` is not the variable's own."""
        if isinstance(home, tuple):
            return are_alike(home, binding) and all(map(partial(self._suits, since=since), home, binding))
        if isinstance(home, Slot):
            if not _is_scalar(binding) or (home.tag and _has_several_cases(binding) and not binding.tag):
                return False
            if _is_python_int(home.kind) and _may_have_overflowed(binding) and not home.fits:
                return False
            is_within = stays_within(limit_of(_example(binding)), home.limit)
            return is_within and holding([_example(home), _example(binding)], is_carried=True) == home.kind
        if isinstance(home, Resizable) and isinstance(binding, View):
            is_alike = _holding_arrays([home.buffer.whole, binding]) == home.buffer.kind
            return is_alike and home.suits(self.code, binding.shape)
        if isinstance(home, View) and isinstance(binding, View) and home.buffer.born > since:
            is_alike = _holding_arrays([home, binding]) == home.kind and static(home.shape) == static(binding.shape)
            is_alike = is_alike and not may_resize(self.code, [home.shape, binding.shape])
            return is_alike and home.buffer.has_gaps >= binding.buffer.has_gaps
        return is_same(home, binding)

    def move(self, path: Path, homes: Mapping[str, Binding], live: Set[str]) -> None:
        """Adds to the path what puts its variables in their homes. They all move at once, so all are read first."""
        kept = [binding for name, binding in path.names.items() if name in live or name.startswith(HIDDEN)]
        buffers = [leaf.buffer for binding in kept for leaf in leaves(binding) if isinstance(leaf, View)]
        pairs = [
            pair
            for name, home in homes.items()
            if name in path.names and (name in live or name.startswith(HIDDEN)) and not isinstance(home, Choice)
            for pair in _places(path.names[name], home)
            if isinstance(pair[1], Slot | View | Resizable) and not is_same(*pair)
        ]
        unassigned = (home for name, home in homes.items() if name in live and name not in path.names)
        pairs += [(False, leaf) for home in unassigned for leaf in leaves(home) if isinstance(leaf, Slot)]
        written = {home.buffer for _, home in pairs if not isinstance(home, Slot)}
        with self.code.inside(path.block):
            if choices := choices_in(homes):
                case = case_of(choices, {name: x for name, x in path.names.items() if name in live})
                self.code.memref.store(convert(self.code, case, INDEX).value, next(iter(choices.values())).case)
            flags = [
                (exactness(self.code, self.value(source)), home.fits)
                for source, home in pairs
                if isinstance(home, Slot) and home.fits
            ]
            values = [self._fetch(*pair, written) for pair in pairs]
            for flag in flags:
                self.code.memref.store(*flag)
            for value, (source, home) in zip(values, pairs, strict=True):
                self._deposit(value, home)
                if isinstance(source, View):
                    is_shared = buffers.count(source.buffer) > 1 or source.buffer.born <= self.born
                    if not isinstance(home, Slot):
                        self.code.note_copy(source.buffer, home.buffer, is_shared)
                    elif is_shared:
                        raise UnsupportedError(
                            "an array of rank 0 with a second name is a number on another path. Read it with [()]."
                        )

    def _fetch(self, source: Binding, home: Slot | View | Resizable, written: Set[Buffer]) -> Binding:
        code = self.code
        if isinstance(home, Slot):
            is_there = isinstance(source, Slot) and (source.memref, source.tag) == (home.memref, home.tag)
            if is_there and source.kind.dtype == home.kind.dtype and (home.fits or not _may_have_overflowed(source)):
                return None
            number = read(code, self.value(source))
            return hold(code, unchecked(number) if home.fits else number, home.kind)
        if isinstance(home, Resizable):
            source = in_memory(code, source)
            return copy_of(code, source) if source.buffer in written and not home.is_in_place(source) else source
        for size, room in zip(source.shape, home.shape, strict=True):
            same_size(code, size, room, "an array that is assigned on several paths must keep its shape")
        is_whole = isinstance(source, View) and source == source.buffer.whole
        if is_whole and source.buffer.has_gaps and source.kind == home.kind:
            spare = code.allocate(source.kind, source.shape)  # A tensor cannot take undefined elements to memory.
            code.memref.copy(source.buffer.memref, spare.memref)
            return spare
        return copy_of(code, source) if varies(code, source) else read(code, source)

    def _deposit(self, value: Object, home: Slot | View | Resizable) -> None:
        if isinstance(home, Slot):
            if value:
                self.code.memref.store(value.value, home.memref)
            if value and home.tag:
                self.code.memref.store(value.tag, home.tag)
        elif isinstance(value, Buffer):
            self.code.memref.copy(value.memref, home.buffer.memref)
        elif isinstance(home, Resizable):
            home.store(self.code, value)
        elif isinstance(value, View):
            copy_elements(self.code, home, value)
        else:
            put(self.code, home, value)


def _shown(name: str) -> str | None:
    """The value of a conditional expression has no name, so that it can take that of its variable."""
    shown = name.removeprefix(HIDDEN).partition("#")[0].replace(".", "_")
    return None if shown == "value" else shown


def _subject(name: str) -> str:
    word = re.split("[.#]", name.removeprefix(HIDDEN))[0]
    return f"the {word}" if name.startswith(HIDDEN) else f"'{word}'"
