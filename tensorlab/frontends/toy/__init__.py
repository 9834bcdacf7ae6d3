"""The Toy language of MLIR's tutorial: `parser` reads its source into an `ast`, from which `generator` makes IR."""

from __future__ import annotations

import os
import re
from types import MappingProxyType

from tensorlab.ir import Module
from tensorlab.ir.loading import uninterrupted
from tensorlab.syntax import source_of


def looks_like_toy(text: str) -> bool:
    """Whether a line begins a function or a struct, as no line of MLIR does."""
    return bool(re.search(r"^[ \t]*(?:def|struct)\s+\w+\s*[({]", text, re.MULTILINE))


def from_toy(source: str, *, filename: str | os.PathLike[str] | None = None) -> Module:
    """A Toy program as a module in the `toy` dialect. Its syntax tree is in `module.metadata["ast"]`.

    The language is that of chapter 7 of MLIR's tutorial. Every value is a tensor of `f64` or a struct.

    | Source | Meaning |
    |---|---|
    | `def f(a, Pair p) { ... }` | A function. A parameter without a struct's name is a tensor of any shape |
    | `struct Pair { var a; Other b; }` | A struct |
    | `var a = [[1, 2], [3, 4]];` | A variable, which cannot change |
    | `var b<4, 1> = a;` | The same elements in another shape. A scalar fills any shape |
    | `Pair p = {[1, 2], {3, 4}};`, `p.b` | A struct literal, which holds only literals; a member |
    | `a + b`, `a * b` | Element by element. The shapes must be equal |
    | `transpose(a)` | The dimensions in reverse order |
    | `print(a);` | One row on each line, with six decimals. Numbers below 0.001 get an exponent |
    | `return a;`, `return;` | Whatever follows in the function is ignored |
    | `# ...` | A comment |

    A function or a struct can be used only below its definition. Unlike in the tutorial, you can call a function that
    has no result, read a member of a call's result (`f(x).a`), and write a number with an exponent.

    Args:
        filename: The name by which errors refer to the source.
    """
    with uninterrupted():
        from tensorlab.frontends.toy.generator import generate  # Loads the dialect.
        from tensorlab.frontends.toy.parser import ToyParser

    program = ToyParser(source_of(source, filename)).program()
    return Module(generate(program).op, MappingProxyType({"ast": program}))
