"""Reading types, attributes and locations, and the aliases that name them."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from tensorlab import ir
from tensorlab.ir import Attribute, Location, Type, suggestion
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.attributes import Blob, bare_or_quoted
from tensorlab.ir.errors import look_alike
from tensorlab.ir.layouts import StridedLayout
from tensorlab.ir.locations import CallSiteLocation, FileLocation, FusedLocation, NameLocation, Source
from tensorlab.ir.types import FLOATS, NoneType, OpaqueType
from tensorlab.syntax import resources
from tensorlab.syntax.affine import parse_affine_map, parse_integer_set
from tensorlab.syntax.literals import dense_literal, resource_literal, scalar_literal
from tensorlab.syntax.printer import spell_location
from tensorlab.syntax.scanner import Scanner, is_integer

_INTEGER_TYPE = re.compile(r"([su]?)i(\d{1,8})")
_SHAPED = re.compile(r"(tensor|memref|vector)\s*<(.*)", re.DOTALL)
_KEYWORD_TYPES: dict[str, Type] = {"index": ir.index, "none": NoneType(), **{f: ir.FloatType(f) for f in FLOATS}}
_PRETTY = re.compile(r"<[A-Za-z][\w.]*(?:<[^<>]*>)?>", re.ASCII)
_MAX_ALIAS_TOKENS = 1_000_000


class _Alias(NamedTuple):
    """What an alias names, and how many tokens and levels it would take written out."""

    meaning: Attribute | Location
    tokens: int
    depth: int
    end: int
    """The position after its definition."""


StoredWeights = Callable[[str, ir.ShapedType], Attribute | None]
"""Gives the constant of a name and a type, if it is kept outside the text."""


class AttributeParser(Scanner):
    def __init__(self, source: Source, stored: StoredWeights | None = None) -> None:
        super().__init__(source)
        self._stored = stored
        self._aliases: dict[str, _Alias] = {}
        self._expanded = 0
        self._types: dict[Any, Type] = dict(_KEYWORD_TYPES)
        self._literals: dict[tuple[str, Type], Attribute] = {}

    # Types.

    def type(self) -> Type:
        tokens, position = self.tokens, self.position
        if known := self._types.get(tokens[position]):
            self.position += 1
            return known
        if known := self._types.get(tuple(tokens[position : position + 3])):
            self.position += 3
            return known
        self.descend()
        type = self._new_type()
        self.depth -= 1
        if self.position == position + 1 and tokens[position][0] != "!":
            self._types[tokens[position]] = type
        elif self.position == position + 3 and tokens[position + 2] == ">":
            self._types[tuple(tokens[position : position + 3])] = type
        return type

    def types(self) -> list[Type]:
        """One or more types, with commas between."""
        return self.separated(self.type)

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.bracketed("(", self.type, ")") if self.peek() == "(" else [self.type()]

    def function_type(self) -> ir.FunctionType:
        inputs = self.bracketed("(", self.type, ")")
        self.expect("->")
        return ir.FunctionType(tuple(inputs), tuple(self.result_types()))

    def at_type(self) -> bool:
        token = self.peek()
        known = token in self._types or token in ("(", "complex", "tuple") or token.startswith("!")
        return known or bool(_INTEGER_TYPE.fullmatch(token) or _SHAPED.match(token))

    def _new_type(self) -> Type:
        token, start = self.peek(), self.position
        if token == "(":
            return self.function_type()
        if not self.at_type():
            self.expected("a type", suggestion(token, [*_KEYWORD_TYPES, "i32", "i64", "tensor<", "memref<"]))
        self.position += 1
        if match := _INTEGER_TYPE.fullmatch(token):
            if int(match[2]) >> 24:
                self.fail("an integer type has fewer than 2**24 bits.", start)
            return ir.IntegerType(int(match[2]), "s" if match[1] == "s" else "u" if match[1] else "")
        if match := _SHAPED.match(token):
            return self._shaped_type(match[1], "".join(match[2].split()).split("x")[:-1], start)
        if token == "tuple":
            return ir.TupleType(tuple(self.bracketed("<", self.type, ">")))
        if token == "complex":
            self.expect("<")
            part = self.type()
            if not isinstance(part, ir.IntegerType | ir.FloatType):
                self.fail(f"the parts of a complex number cannot have the type {part}.", start)
            self.expect(">")
            return ir.ComplexType(part)
        return self._dialect_type(token, start)

    def _shaped_type(self, keyword: str, sizes: list[str], start: int) -> Type:
        if "*" in sizes and len(sizes) > 1:
            self.fail("'*' stands for all the dimensions. One dimension of unknown size is written '?'.", start)
        if scalable := tuple([axis for axis, size in enumerate(sizes) if size[0] == "["]):
            if keyword != "vector":
                self.fail(f"only a vector can have a scalable dimension, such as {sizes[scalable[0]]}.", start)
            sizes = [size.strip("[]") for size in sizes]
        if any(size.isdigit() and (len(size) > 19 or not ir.index.holds(int(size))) for size in sizes):
            self.fail("a dimension must fit in 64 bits.", start)
        dims = None if sizes == ["*"] else tuple(None if size == "?" else int(size) for size in sizes)
        element, extras = self.type(), []
        while self.accept(","):
            extras.append(self.attribute())
        self.expect(">")
        nested = isinstance(element, ir.MemRefType) and keyword == "memref"
        forbidden = ir.TensorType | ir.MemRefType | ir.FunctionType | ir.TupleType | NoneType
        if isinstance(element, forbidden) and not nested:
            self.fail(f"the elements of a {keyword} cannot have the type {element}.", start)
        if keyword == "memref":
            layout = extras.pop(0) if extras and isinstance(extras[0], AffineMap | StridedLayout) else None
            if isinstance(layout, StridedLayout) and (dims is None or len(layout.strides) != len(dims)):
                self.fail("a memref's layout must have a stride for each of its dimensions.", start)
            if isinstance(layout, AffineMap):
                if dims is None or layout.dims != len(dims):
                    self.fail("a memref's layout must have a dimension for each of the memref's.", start)
                layout = None if layout.is_identity and not layout.symbols else layout
            space = extras.pop(0) if extras else None
            type: Type = ir.MemRefType(dims, element, layout, None if ir.single_number(space) == 0 else space)
        elif keyword == "tensor":
            type = ir.TensorType(dims, element, extras.pop(0) if extras else None)
        elif dims is None or None in dims:
            self.fail("a vector must have a static shape.", start)
        elif 0 in dims or isinstance(element, ir.VectorType | ir.ComplexType):
            self.fail("a vector must have at least one element, which is an integer, an index or a float.", start)
        else:
            type = ir.VectorType(dims, element, scalable)
        if extras:
            self.fail(f"a {keyword} type does not take {extras[0]!r}.", start)
        return type

    def _dialect_type(self, token: str, start: int) -> Type:
        if "." not in token and self.peek() != "<":
            aliased = self._alias(token, start)
            assert isinstance(aliased, Type)
            return aliased
        dialect_name, _, name = token[1:].partition(".")
        dialect = ir.find_dialect(dialect_name)
        if dialect is None:
            return OpaqueType(self._as_written(token))
        if read := dialect.type_readers.get(name):
            parameters = self.balanced()[1:-1] if self.peek() == "<" else ""
            with self.blaming(start):
                return read(parameters)
        if name not in dialect.types:
            hint = suggestion(name, [*dialect.types, *dialect.type_readers], f"!{dialect_name}.")
            if not hint and (dialect.is_partial or "." in name):
                return OpaqueType(self._as_written(token))
            self.fail(f"unknown type '{token}'.{hint}", start)
        if (verify := dialect.types[name]) is None:
            return ir.DialectType(token[1:])
        type = ir.DialectType(token[1:], tuple(self.bracketed("<", self.attribute, ">")))
        with self.blaming(start):
            verify(type)
        return type

    # Attributes.

    def attribute(self) -> Attribute:
        token, start = self.peek(), self.position
        if token[:1].isdigit() or token == "-":
            text = self._literal()
            type = self.type() if self.accept(":") else ir.i64 if is_integer(text.lstrip("-")) else ir.f64
            return self._decoded(scalar_literal, text, type, start)
        if token.startswith(("dense", "sparse")):
            return self.elements()
        if token == "[":
            return ir.ArrayAttr(tuple(self.bracketed("[", self.attribute, "]")))
        if token == "{":
            return ir.DictAttr.of(self.attr_dict())
        if token.startswith('"'):
            return ir.StringAttr(self.string(), self._optional_type())
        if token.startswith("@"):
            return self._symbol_ref()
        if token.startswith("#") and token != "#":
            return self._dialect_attribute(self.next(), start)
        if token in ("true", "false", "unit"):
            return ir.UNIT if self.next() == "unit" else ir.IntegerAttr(token == "true", ir.i1)
        if token == "array":
            return self._dense_array()
        if token in ("affine_map", "affine_set"):
            with self.blaming(start):
                return parse_affine_map(self) if token == "affine_map" else parse_integer_set(self)
        if token == "strided":
            return self._strided_layout()
        if token == "distinct":
            return self._distinct()
        if token == "loc":
            return ir.OpaqueAttr(f"loc({spell_location(self.stated_location() or ir.UNKNOWN)})")
        if not self.at_type():
            self.expected("an attribute, such as 1 : i32 or dense<1.0> : tensor<4xf32>")
        return self.type()

    def elements(self, type: Type | None = None) -> Attribute:
        """A constant tensor in any of its forms. Its type follows it, unless it is given."""

        def stated_type() -> Type:
            if type is None:
                self.expect(":")
            return type or self.type()

        token, start = self.peek(), self.position
        if token.startswith("dense") and token.endswith(">"):
            self.position += 1
            return self._decoded(dense_literal, token[token.index("<") + 1 : -1], stated_type(), start)
        if token == "dense":
            self.fail("this dense<...> is not closed.")
        if token == "sparse" and self.peek(1) == "<":
            return ir.OpaqueAttr(self.next() + self.balanced(), stated_type())
        if not self.accept("dense_resource"):
            self.expected("a constant such as dense<1.0>")
        self.expect("<")
        name = self.key("a resource's name")
        self.expect(">")
        return self._resource(name, stated_type(), start)

    def _resource(self, name: str, type: Type, start: int) -> Attribute:
        """Weights whose blob was left out of the text are kept by name."""
        if not isinstance(type, ir.ShapedType):
            self.fail(f"a dense constant needs a tensor type of static shape, not {type}.", start)
        if self._stored and name not in self._blobs and type.is_static and type.element.storage is not None:
            with self.blaming(start):
                if weight := self._stored(name, type):
                    return weight
        if name not in self._blobs or type.element.storage is None:
            return self.kept(f"dense_resource<{bare_or_quoted(name)}>", type)
        with self.blaming(start):
            return resource_literal(self._blobs[name], type)

    def _distinct(self) -> Attribute:
        self.expect("distinct", "[")
        number = self.integer()
        self.expect("]")
        start, inner = self.position, self.bracketed("<", self.attribute, ">")
        if len(inner) > 1:
            self.fail("distinct<...> holds one attribute.", start)
        return self.kept(f"distinct[{number}]<{''.join(str(each) for each in inner if each is not ir.UNIT)}>")

    def number(self, type: Type) -> Attribute:
        """A literal whose type is known, and so not written."""
        start = self.position
        return self._decoded(scalar_literal, self._literal(), type, start)

    def attr_dict(self) -> dict[str, Attribute]:
        """`{name = value, flag}`, if it comes next."""
        attrs: dict[str, Attribute] = {}

        def entry() -> None:
            start = self.position
            name = self.key("an attribute's name")
            if name in attrs or not name:
                self.fail(f"the attribute '{name}' is given twice." if name else "an attribute needs a name.", start)
            attrs[name] = self.attribute() if self.accept("=") else ir.UNIT

        if self.tokens[self.position] == "{":
            self.bracketed("{", entry, "}")
        return attrs

    def _literal(self) -> str:
        sign = "-" if self.accept("-") else ""
        if not self.peek()[:1].isdigit() and self.peek() not in ("true", "false"):
            self.expected("a number")
        return sign + self.next()

    def _decoded(self, decode: Callable[[str, Type], Attribute], text: str, type: Type, start: int) -> Attribute:
        key = (text if decode is scalar_literal else f"<{text}", type)
        if key not in self._literals:
            if hint := look_alike(text):
                self.fail(f"this is not a number.{hint}", start)
            with self.blaming(start):
                self._literals[key] = decode(text, type)
        return self._literals[key]

    def _optional_type(self) -> Type | None:
        return self.type() if self.accept(":") else None

    def _symbol_ref(self) -> Attribute:
        names = [self.symbol()]
        while self.peek() == self.peek(1) == ":":
            self.position += 2
            names.append(self.symbol())
        return ir.SymbolRefAttr(names[0], tuple(names[1:]))

    def _strided_layout(self) -> Attribute:
        def number() -> int | None:
            return None if self.accept("?") else int(self.number(ir.i64).value)

        self.expect("strided", "<")
        strides, offset = self.bracketed("[", number, "]"), None
        if has_offset := self.accept(","):
            self.expect("offset", ":")
            offset = number()
        self.expect(">")
        return StridedLayout(tuple(strides), offset if has_offset else 0)

    def _dense_array(self) -> Attribute:
        self.expect("array", "<")
        element = self.type()
        if not isinstance(element, ir.IntegerType | ir.FloatType) or element.storage is None:
            self.fail(f"an array<...> holds integers or floats, not {element}.", self.position - 1)
        items: list[Any] = self.separated(lambda: self.number(element)) if self.accept(":") else []
        self.expect(">")
        return ir.DenseArrayAttr(tuple(items), element)

    def _dialect_attribute(self, token: str, start: int) -> Attribute:
        if "." not in token and self.peek() != "<":
            return self._aliased_attribute(token, start)
        dialect_name, _, name = token[1:].partition(".")
        dialect = ir.find_dialect(dialect_name)
        # The name may also stand inside the brackets, as in `#stablehlo<precision HIGH>`.
        if dialect and (kind := dialect.attributes.get(name or self.peek(1))):
            self.expect("<")
            self.position += not name
            self.descend()
            with self.blaming(start):
                attr = kind.parse_body(self)
            self.depth -= 1
            self.expect(">")
            return attr
        return self.kept(self._as_written(token), self._optional_type())

    # What is kept as text.

    def _as_written(self, token: str) -> str:
        """A type or an attribute that we do not know. As in MLIR, `!other<name>` is the same as `!other.name`."""
        if self.peek() != "<":
            return token
        start = self.position
        self.balanced()
        body = self.written_out(start, self.position)
        return f"{token}.{body[1:-1]}" if "." not in token and _PRETTY.fullmatch(body) else token + body

    def written_out(self, start: int, end: int) -> str:
        """The text of these tokens, with each alias replaced by what it names, since the printer defines none."""
        if start == end:
            return ""
        text, tokens, offsets = self.source.text, self.tokens, self.offsets
        pieces, copied = list[str](), offsets[start]
        for position in range(start, end):
            token = tokens[position]
            if token[0] in "#!" and token in self._definitions and tokens[position + 1] != "<":
                pieces += text[copied : offsets[position]], str(self._aliased_attribute(token, position))
                copied = offsets[position] + len(token)
        return "".join(pieces) + text[copied : offsets[end - 1] + len(tokens[end - 1])]

    def kept(self, text: str, type: Type | None = None) -> ir.OpaqueAttr:
        """The text as an attribute, with the blobs that it refers to."""
        names = (Scanner(Source("", name)).key("a name") for name in resources.REFERENCE.findall(text))
        return ir.OpaqueAttr(text, type, tuple(self._blobs[name] for name in names if name in self._blobs))

    # Resources.

    def file_metadata(self) -> None:
        """`{-# ... #-}`."""
        self.position = self._sections[self.position][1]

    @cached_property
    def _sections(self) -> dict[int, tuple[list[Blob], int]]:
        """The blobs of each section, and where it ends. They are read ahead, since they follow their uses."""
        resume, sections = self.position, {}
        for start in [position for position, token in enumerate(self.tokens) if token == resources.OPENER]:
            self.position = start
            sections[start] = resources.read_section(self), self.position
        self.position = resume
        return sections

    @cached_property
    def _blobs(self) -> dict[str, Blob]:
        return {blob.name: blob for blobs, _ in self._sections.values() for blob in blobs}

    # Locations.

    def stated_location(self) -> Location | None:
        """`loc(...)`, if it comes next."""
        if not self.accept("loc"):
            return None
        self.expect("(")
        location = self._location()
        self.expect(")")
        return location

    def _location(self) -> Location:
        self.descend()
        location = self._new_location()
        self.depth -= 1
        return location

    def _new_location(self) -> Location:
        start = self.position
        if self.peek().startswith("#"):
            aliased = self._alias(self.next(), start)
            return aliased if isinstance(aliased, Location) else self.fail("this alias is not a location.", start)
        if self.accept("unknown"):
            return ir.UNKNOWN
        if self.accept("callsite"):
            self.expect("(")
            callee = self._location()
            self.expect("at")
            caller = self._location()
            self.expect(")")
            return CallSiteLocation(callee, caller)
        if self.accept("fused"):
            metadata = self.bracketed("<", self.attribute, ">") if self.peek() == "<" else []
            return FusedLocation(tuple(self.bracketed("[", self._location, "]")), *metadata[:1])
        name = self.string()
        if self.accept(":"):
            return self._file_location(name)
        return NameLocation(name, *(self.bracketed("(", self._location, ")")[:1] if self.peek() == "(" else ()))

    def _file_location(self, path: str) -> Location:
        line, column, end = self.integer(), self.integer() if self.accept(":") else 0, None
        if self.accept("to"):
            end_line = line if self.peek() == ":" else self.integer()
            self.expect(":")
            end = end_line, self.integer()
        return FileLocation(path, line, column, end)

    # Aliases.

    def alias_definition(self) -> None:
        """`#name = attribute`, `#name = loc(...)` or `!name = type`."""
        start, name = self.position, self.next()
        if "." in name:
            self.fail("an alias cannot have a '.' in its name, which is kept for dialects.", start)
        self.expect("=")
        if name in self._aliases:
            if self._definitions[name] != start:
                self.fail(f"the alias {name} is already defined.", start)
            self.position = self._aliases[name].end  # It was read when it was first used.
            return
        expanded, deepest, self.deepest = self._expanded, self.deepest, self.depth
        meaning = self.type() if name[0] == "!" else self.stated_location() or self.attribute()
        tokens = self.position - start + self._expanded - expanded
        if tokens > _MAX_ALIAS_TOKENS + len(self.tokens):
            self.fail(f"written out, {name} would have more than {_MAX_ALIAS_TOKENS:,} tokens.", start)
        self._aliases[name] = _Alias(meaning, tokens, self.deepest - self.depth, self.position)
        self._expanded, self.deepest = expanded, max(deepest, self.deepest)

    @cached_property
    def _definitions(self) -> dict[str, int]:
        """Where each alias is first defined."""
        tokens = self.tokens
        starts = [i - 1 for i, token in enumerate(tokens) if token == "=" and tokens[i - 1][:1] in ("#", "!")]
        return {tokens[start]: start for start in reversed(starts)}

    def _aliased_attribute(self, name: str, start: int) -> Attribute:
        aliased = self._alias(name, start)
        return aliased if isinstance(aliased, Attribute) else ir.OpaqueAttr(f"loc({spell_location(aliased)})")

    def _alias(self, name: str, start: int) -> Attribute | Location:
        if name not in self._aliases:  # JAX defines the aliases of its locations after their uses.
            if name not in self._definitions:
                self.fail(f"the alias {name} is not defined.{suggestion(name, self._definitions)}", start)
            resume, self.position = self.position, self._definitions[name]
            self.descend()
            self.alias_definition()
            self.position, self.depth = resume, self.depth - 1
        alias = self._aliases[name]
        self._expanded += alias.tokens
        self.descend(alias.depth)
        self.depth -= alias.depth
        return alias.meaning
