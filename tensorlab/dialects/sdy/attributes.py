"""The text of meshes and shardings."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from tensorlab.dialects.sdy.dialect import sdy
from tensorlab.dialects.sdy.meshes import Axis, Mesh, Sharding, Split
from tensorlab.ir import Attribute, DialectAttr, DialectAttrKind, SymbolRefAttr
from tensorlab.ir.attributes import quoted
from tensorlab.ir.tokens import Tokens


class Plain(DialectAttrKind):
    """An attribute that holds one plain value, with a function to read it and one to write it."""

    def __init__(self, name: str, holds: type, read: Callable[[Tokens], Hashable], write: Callable[[Any], str]) -> None:
        super().__init__(name)
        self.holds, self.read, self.write = holds, read, write

    def wrap(self, value: Any) -> Attribute:
        value = tuple(value) if isinstance(value, list) else value
        if not isinstance(value, self.holds):
            raise TypeError(value)
        return DialectAttr(self, value)

    def parse_body(self, parser: Tokens) -> Attribute:
        return self.wrap(self.read(parser))

    def show_body(self, attr: Attribute) -> str:
        return self.write(attr.value)


class Bare(Plain):
    """Its body has brackets of its own, so the short form adds none."""

    def parse(self, parser: Tokens) -> Attribute:
        return self.parse_body(parser)

    def show(self, attr: Attribute) -> str:
        return self.show_body(attr)


class ManualAxes(Bare):
    def spell(self, attr: Attribute) -> str:
        return f"#sdy<manual_axes{self.show_body(attr)}>"


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _read_mesh(parser: Tokens) -> Mesh:
    def axis() -> tuple[str, int]:
        name = parser.string()
        parser.expect("=")
        return name, parser.integer()

    axes = tuple(parser.bracketed("[", axis, "]"))
    if not parser.accept(","):
        return Mesh(axes)
    parser.expect("device_ids", "=")
    return Mesh(axes, tuple(parser.bracketed("[", parser.integer, "]")))


def _write_mesh(mesh: Mesh) -> str:
    axes = _joined(f"{quoted(name)}={size}" for name, size in mesh.axes)
    return f"[{axes}]" + (f", device_ids=[{_joined(mesh.device_ids)}]" if mesh.device_ids else "")


def _read_axis(parser: Tokens) -> Axis:
    name = parser.string()
    if not parser.accept(":"):
        return Axis(name)
    parser.expect("(")
    before = parser.integer()
    parser.expect(")")
    return Axis(name, (before, parser.integer()))


def _read_split(parser: Tokens) -> Split:
    items = parser.bracketed("{", lambda: None if parser.accept("?") else _read_axis(parser), "}")
    priority = parser.next() if re.fullmatch(r"p\d+", parser.peek()) else ""
    return Split(tuple(filter(None, items)), None in items, priority)


def _read_sharding(parser: Tokens) -> Sharding:
    mesh = parser.symbol()
    parser.expect(",")
    dimensions = tuple(parser.bracketed("[", lambda: _read_split(parser), "]"))
    others: dict[str, tuple[Axis, ...]] = {}
    while len(others) < 2 and parser.accept(","):
        name = parser.choice([name for name in ("replicated", "unreduced") if name not in others])
        parser.expect("=")
        others[name] = tuple(parser.bracketed("{", lambda: _read_axis(parser), "}"))
    return Sharding(mesh, dimensions, **others)


def _write_sharding(sharding: Sharding) -> str:
    others = {"replicated": sharding.replicated, "unreduced": sharding.unreduced}
    named = (f"{name}={{{_joined(axes)}}}" for name, axes in others.items() if axes)
    return _joined([SymbolRefAttr(sharding.mesh), f"[{_joined(sharding.dimensions)}]", *named])


def _read_shardings(parser: Tokens) -> tuple[Sharding, ...]:
    def sharding() -> Sharding:
        parser.expect("<")
        sharding = _read_sharding(parser)
        parser.expect(">")
        return sharding

    return tuple(parser.bracketed("[", sharding, "]"))


def _write_shardings(shardings: Iterable[Sharding]) -> str:
    return f"[{_joined(f'<{_write_sharding(each)}>' for each in shardings)}]"


def _read_names(parser: Tokens) -> tuple[str, ...]:
    return tuple(parser.bracketed("{", parser.string, "}"))


def _write_names(names: Iterable[str]) -> str:
    return f"{{{_joined(map(quoted, names))}}}"


MESH = sdy.attribute(Plain("sdy.mesh", Mesh, _read_mesh, _write_mesh))
SHARDING = sdy.attribute(Plain("sdy.sharding", Sharding, _read_sharding, _write_sharding))
SHARDINGS = sdy.attribute(Bare("sdy.sharding_per_value", tuple, _read_shardings, _write_shardings))
MANUAL_AXES = sdy.attribute(ManualAxes("sdy.manual_axes", tuple, _read_names, _write_names))
