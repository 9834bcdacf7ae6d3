"""`tensorlab run`: apply passes to a program, run it, and print its results.

After the results it prints the final contents of each memref argument that is not read-only. `vector.print` writes what
it does under mlir-runner, so tests written for that tool work with FileCheck. On the reference and jax backends, a
program may declare and call these functions of the runner's library: printMemrefF32, printMemrefI64 and so on for each
element type, which also take a tensor; printF32, printF64, printI64, printNewline, printComma, printOpen, printClose
and printFlops; and on reference only, rtclock and nanoTime.
"""

from __future__ import annotations

import argparse
import ast
import cmath
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.backends import run
from tensorlab.backends.running import BACKENDS
from tensorlab.backends.signature import Signature
from tensorlab.cli import common
from tensorlab.ir import Error
from tensorlab.rewrite import apply
from tensorlab.rewrite.provisional import sized_for

_WORDS = {"true": True, "false": False, "inf": np.inf, "-inf": -np.inf, "nan": np.nan}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_program_arguments(parser)
    add = parser.add_argument
    add("arguments", nargs="*", metavar="ARG", help="a number, true, false, a list such as '[1, 2]', or a .npy file")
    add("--entry", help="the function to run; by default main, or the only public one")
    add("--backend", default="jax", choices=BACKENDS)
    add("--device", help="cpu, gpu or tpu")


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    # After a space, argparse no longer takes a negative number or a list for a flag.
    options = common.read_arguments(parser, [f" {word}" if _is_negative_number(word) else word for word in words])
    module = apply(common.read_program(*common.read_input(options), options), options.steps, within=options.within)
    args = [_argument(word.strip()) for word in options.arguments]
    signature = Signature(module := sized_for(module, args), options.entry)
    args = signature.convert(signature.leaves(tuple(args)))
    for at in signature.writable:  # Only an array of the right dtype can be updated in place.
        args[at] = np.array(args[at])
    results = run(module, *args, entry=options.entry, backend=options.backend, device=options.device)
    results = () if results is None else results if len(signature.results) > 1 else (results,)
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        for value in *results, *(args[at] for at in signature.writable):
            print(np.array2string(np.asarray(value), separator=", ") if hasattr(value, "dtype") else value)
    return 0


def _is_negative_number(word: str) -> bool:
    return word == "-inf" or (word[:1] == "-" and word[1:].lstrip(".")[:1].isdigit())


def _argument(word: str) -> Any:
    try:
        if word.endswith(".npy"):
            return np.load(word, allow_pickle=False)
        return _value(ast.parse(word, mode="eval").body)
    except OSError as error:
        raise Error(f"cannot read {word}: {error.strerror or error}.") from None
    except (ValueError, TypeError, SyntaxError, EOFError, RecursionError, MemoryError):
        raise Error(f"{word[:80]!r} is not a number, a list of numbers or a .npy file of them.") from None


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    if (text := ast.unparse(node)) in _WORDS:
        return _WORDS[text]
    number = ast.literal_eval(node)
    if not isinstance(number, int) and not cmath.isfinite(number):  # Only `inf` means infinity.
        raise ValueError
    return number
