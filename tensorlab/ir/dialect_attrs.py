"""The attributes that dialects declare: enumerations, sets of flags and records."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

from tensorlab.ir.attr_kinds import AttrKind, KindLike, as_kind
from tensorlab.ir.attributes import Attribute
from tensorlab.ir.errors import VerifyError, suggestion
from tensorlab.ir.tokens import Tokens


@dataclass(frozen=True, eq=False, repr=False)
class DialectAttr(Attribute):
    kind: DialectAttrKind
    content: Hashable

    def spell(self) -> str:
        return self.kind.spell(self)

    @cached_property
    def value(self) -> Any:
        return self.kind.plain(self.content)


class DialectAttrKind(AttrKind):
    """`#dialect.name<body>`, or `<body>` for short. Subclasses read and write the body."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.description = f"a #{name} attribute"
        self.find: Callable[[str], DialectAttrKind] | None = None
        """Finds it by name, once a dialect has declared it. That is how it is pickled."""

    def __reduce__(self) -> tuple[object, ...]:
        return self.find, (self.name,)

    def parse_body(self, parser: Tokens) -> Attribute:
        raise NotImplementedError

    def show_body(self, attr: Attribute) -> str:
        raise NotImplementedError

    def plain(self, content: Any) -> Any:
        return content

    def spell(self, attr: Attribute) -> str:
        return f"#{self.name}<{self.show_body(attr)}>"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, DialectAttr) and attr.kind is self

    def parse(self, parser: Tokens) -> Attribute:
        if parser.peek().startswith("#"):
            return parser.attribute()
        parser.expect("<")
        attr = self.parse_body(parser)
        parser.expect(">")
        return attr

    def show(self, attr: Attribute) -> str:
        return f"<{self.show_body(attr)}>"


class Enum(DialectAttrKind):
    """`#stablehlo<precision HIGH>`, or `HIGH` for short. Its value is the keyword."""

    def __init__(self, name: str, cases: Iterable[str]) -> None:
        super().__init__(name)
        self.cases = tuple(cases)

    def wrap(self, value: str) -> Attribute:
        if value not in self.cases:
            hint = suggestion(str(value), self.cases)
            raise VerifyError(f"expected one of {', '.join(self.cases)}, not {value!r}.{hint}")
        return DialectAttr(self, value)

    def parse_body(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.choice(self.cases))

    def show_body(self, attr: Attribute) -> str:
        return str(attr.value)

    def spell(self, attr: Attribute) -> str:
        dialect, _, name = self.name.partition(".")
        return f"#{dialect}<{name} {attr.value}>"

    def parse(self, parser: Tokens) -> Attribute:
        return self.parse_body(parser)

    def show(self, attr: Attribute) -> str:
        return self.show_body(attr)

    def comes_next(self, parser: Tokens) -> bool:
        return parser.peek() in self.cases


class Flags(DialectAttrKind):
    """`#arith.fastmath<nnan,ninf>`. Its value is a set of keywords. `every` is a keyword for all of them."""

    is_promise = True

    def __init__(self, name: str, cases: Iterable[str], every: str | None = None) -> None:
        super().__init__(name)
        self.cases, self.every = tuple(cases), every
        self.keywords = {"none": (), **{case: (case,) for case in self.cases}, **({every: self.cases} if every else {})}

    def wrap(self, value: str | Iterable[str]) -> Attribute:
        words = [word.strip() for word in value.split(",")] if isinstance(value, str) else list(value)
        for word in words:
            if word not in self.keywords:
                raise VerifyError(f"unknown flag {word!r}.{suggestion(word, self.keywords)}")
        return DialectAttr(self, frozenset(case for word in words for case in self.keywords[word]))

    def parse_body(self, parser: Tokens) -> Attribute:
        return self.wrap(parser.separated(lambda: parser.choice(self.keywords)))

    def show_body(self, attr: Attribute) -> str:
        if self.every and len(attr.value) == len(self.cases):
            return self.every
        return ",".join(case for case in self.cases if case in attr.value) or "none"


class Record(DialectAttrKind):
    """`#stablehlo.gather<offset_dims = [1], index_vector_dim = 2>`. Its value maps every field to its own.

    A field that has its default is left out of the text.
    """

    def __init__(self, name: str, fields: Mapping[str, KindLike], defaults: Mapping[str, Any] | None = None) -> None:
        super().__init__(name)
        self.fields = {field: as_kind(kind) for field, kind in fields.items()}
        self.defaults = {field: self.fields[field].wrap(value) for field, value in (defaults or {}).items()}

    def wrap(self, value: Mapping[str, Any]) -> Attribute:
        given = dict(self.defaults)
        for field, item in value.items():
            if field not in self.fields:
                raise VerifyError(f"#{self.name} has no field {field!r}.{suggestion(field, self.fields)}")
            given[field] = item if isinstance(item, Attribute) else self.fields[field].wrap(item)
        for field, kind in self.fields.items():
            if field not in given or not kind.accepts(given[field]):
                raise VerifyError(f"#{self.name} needs the field '{field}' to be {kind.description}.")
        return DialectAttr(self, tuple(given[field] for field in self.fields))

    def plain(self, content: tuple[Attribute, ...]) -> Mapping[str, Any]:
        pairs = zip(self.fields.items(), content, strict=True)
        return MappingProxyType({field: kind.unwrap(item) for (field, kind), item in pairs})

    def parse_body(self, parser: Tokens) -> Attribute:
        given: dict[str, Attribute] = {}
        while parser.peek() != ">":
            field = parser.choice([field for field in self.fields if field not in given])
            parser.expect("=")
            given[field] = self.fields[field].parse(parser)
            if not parser.accept(","):
                break
        return self.wrap(given)

    def show_body(self, attr: Attribute) -> str:
        assert isinstance(attr, DialectAttr) and isinstance(attr.content, tuple)
        return ", ".join(
            f"{field} = {kind.show(item)}"
            for (field, kind), item in zip(self.fields.items(), attr.content, strict=True)
            if item is not self.defaults.get(field)
        )
