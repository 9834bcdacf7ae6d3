"""What Tab offers in a magic's options, in MLIR and in Toy."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from tensorlab.backends.running import BACKENDS
from tensorlab.frontends.toy.parser import KEYWORDS
from tensorlab.ir import Module, Mutator, all_dialects, all_op_decls
from tensorlab.ir.types import FLOATS
from tensorlab.notebook.cursor import Cursor
from tensorlab.notebook.options import CHOICES, OPTIONS
from tensorlab.notebook.scopes import BARE_OPS, symbols_defined, values_in_scope
from tensorlab.rewrite import Pass, Rule, RuleSet, Trace, find_pass, passes

TOY_FUNCTIONS = ("print", "transpose")

_SCALARS = (
    *(f"{sign}i{width}" for sign in ("", "u") for width in (8, 16, 32, 64)),
    *("i1", "index", "complex<", *FLOATS),
)
_CONTAINERS = ("tensor<", "memref<", "vector<", "tuple<")

# Each of these matches a line that ends, at the cursor, in what it is named after.
_IN_PIPELINE = re.compile(r"""\s-p(?:=|\s+)(?!-)(?:"[^"]*|'[^']*|(?:,\s++(?!-)|[^\s{"']|\{[^}]*+\}?)*+)\Z""")
_IN_PASS_OPTIONS = re.compile(r"(?<![\w-])([\w-]++)\{([^}]*+)\Z")
_IN_OPTION_VALUE = re.compile(r"""\s(--?[a-z]+)(?:=|\s+)["']?\w*\Z""")
_AT_OP = re.compile(r'(?:^|\{|^\s*%[^=(]*=)\s*"?\Z')
_IN_SHAPE = re.compile(r"(?:tensor|memref|vector)<(?:(?:\d++|[?*])x)*+(\w*)\Z")
_IN_COMMENT = {"mlir": re.compile(r'(?:[^"/]|/(?!/)|"(?:[^"\\]|\\.)*+")*+//'), "toy": re.compile(".*#")}


class Offers(NamedTuple):
    typed: str
    """The text before the cursor that an offer replaces."""
    kinds: dict[str, str]
    """Each offer, best first, and the word that the menu shows beside it."""


def complete(cursor: Cursor, namespace: Mapping[str, Any]) -> Offers | None:
    """`None` where the magic may take a path or an attribute, which are left to IPython."""
    if cursor.part == "options":
        return _in_options(cursor, namespace)
    if _IN_COMMENT[cursor.part].match(cursor.left):
        return Offers("", {})
    return _in_toy(cursor) if cursor.part == "toy" else _in_mlir(cursor)


def _starting_with(typed: str, **groups: Iterable[str]) -> Offers:
    return Offers(typed, {word: kind for kind, words in groups.items() for word in words if word.startswith(typed)})


def is_in_pipeline(cursor: Cursor) -> bool:
    return bool(_IN_PIPELINE.search(cursor.left))


def _in_options(cursor: Cursor, namespace: Mapping[str, Any]) -> Offers | None:
    if is_in_pipeline(cursor):
        return _in_pipeline(cursor, namespace)
    given = [word.partition("=")[0] for word in cursor.left.split() if word.partition("=")[0] in OPTIONS]
    typed = cursor.typed(r"\S")
    value = _IN_OPTION_VALUE.search(cursor.left)
    if value and (choices := _choices(value[1])) is not None:
        offers = _starting_with(cursor.typed(r"\w"), value=choices)
        return offers if offers.kinds or value[1] != "--device" else _variables(offers.typed, namespace)
    if given[-1:] == ["--run"] and not typed.startswith("--"):
        name = cursor.typed(r"\w.")
        return None if "." in name else _variables(name, namespace)
    is_subject = "%%" not in cursor.left and len(cursor.left.removesuffix(typed).partition("%")[2].split()) == 1
    if is_subject and not typed.startswith("-"):
        programs = _variables(typed, namespace, lambda value: issubclass(type(value), Module | Trace))
        return programs if programs.kinds else None
    return _starting_with(typed, option=[flag for flag in OPTIONS if flag == typed or flag not in given])


def _variables(typed: str, namespace: Mapping[str, Any], suits: Callable[[Any], bool] = lambda _: True) -> Offers:
    names = [name for name, value in list(namespace.items()) if not name.startswith("_") and suits(value)]
    return _starting_with(typed, variable=sorted(names))


def _choices(flag: str) -> Iterable[str] | None:
    if flag in ("-o", "--entry", "--within"):
        return ()
    return {**CHOICES, "--backend": BACKENDS, "--device": ("cpu", "gpu", "tpu")}.get(flag)


def _in_pipeline(cursor: Cursor, namespace: Mapping[str, Any]) -> Offers:
    typed = cursor.typed(r"\w-")
    if braces := _IN_PASS_OPTIONS.search(cursor.left):
        found, is_value = find_pass(braces[1]), "=" in cursor.typed(r"\S").rpartition("{")[2]
        return _starting_with(typed, option=[f"{name}=" for name in found.parameters] if found and not is_value else [])
    return _starting_with(typed, **{"pass": passes()}, variable=_variables(typed, namespace, _is_step).kinds)


def _is_step(value: Any, nested: bool = False) -> bool:
    """A pipeline takes any callable, but of functions only the notebook's own are likely to be passes.

    Only types are looked at, since `isinstance` may run an object's own code.
    """
    kind = type(value)
    if kind in (list, tuple):
        return not nested and any(_is_step(item, nested=True) for item in value[:8])
    if kind is FunctionType:
        return bool(value.__module__ == "__main__")
    if issubclass(kind, type):
        return issubclass(value, Mutator) and value is not Mutator
    return issubclass(kind, Rule | RuleSet | Pass | Mutator)


def _in_mlir(cursor: Cursor) -> Offers:
    word = cursor.typed(r"\w$.#-")
    head = cursor.left.removesuffix(word)
    if head.endswith("%"):
        return _starting_with(f"%{word}", value=values_in_scope(cursor.before.removesuffix(f"%{word}")))
    if head.endswith("@"):
        return _starting_with(f"@{word}", symbol=symbols_defined(cursor.before + cursor.after))
    if head.endswith("!"):
        types = [f"!{dialect.name}.{name}" for dialect in all_dialects() for name in dialect.types]
        return _starting_with(f"!{word}", type=types)
    if shape := _IN_SHAPE.search(cursor.left):
        return _starting_with(shape[1], type=_SCALARS)
    if "." in word or _AT_OP.search(head):
        return _ops(word)
    return _starting_with(word, type=(*_CONTAINERS, *_SCALARS) if ":" in head or "->" in head else ())


def _ops(typed: str) -> Offers:
    """`tanh` also finds `stablehlo.tanh`."""
    names = [*BARE_OPS, *all_op_decls()]
    by_short_name = {name: "op" for name in names if name.partition(".")[2].startswith(typed)}
    return Offers(typed, _starting_with(typed, op=names).kinds | by_short_name)


def _in_toy(cursor: Cursor) -> Offers:
    """Functions and structs count from the whole cell, and variables from the function so far."""
    typed = cursor.typed(r"\w")
    before = re.sub("#.*", "", cursor.before.removesuffix(typed))
    whole = before + re.sub("#.*", "", re.sub(r"\A\w*", "", cursor.after))
    functions, structs = (re.findall(rf"\b{word}[ \t]+(\w+)", whole) for word in ("def", "struct"))
    if before.endswith("."):
        members = re.findall(r"\bstruct\s+\w+\s*\{([^}]*)", whole)
        return _starting_with(typed, field=re.findall(r"(\w+)\s*;", "".join(members)))
    variables = []
    if function := re.search(r"\bdef\s+\w+\s*\(([^)]*)\)((?:[^}]|\}(?=\s*[,;}]))*+)\Z", before):
        declared = rf"\b(?:{'|'.join(['var', *structs])})\s+(\w+)[^;]*;"
        variables = re.findall(r"(\w+)\s*(?:,|$)", function[1]) + re.findall(declared, function[2])
    return _starting_with(
        typed, variable=variables[::-1], function=[*functions, *TOY_FUNCTIONS], type=structs, keyword=KEYWORDS
    )
