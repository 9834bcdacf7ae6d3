"""`tensorlab opt`: apply passes to a program and print it, as mlir-opt does.

The output file is written only if there was no error. It may be the input, unless that is Toy or has a part with an
expected error, and it never replaces a .toy or .onnx file. The weights of an ONNX or a saved model go beside it. For
--verify-diagnostics, write `// expected-error @+1 {{text}}`, or use @above, @below or expected-error-re. Each part
reports only its first error, and comments that expect notes, remarks or warnings are ignored. With =only-expected,
other errors are ignored too. Use =lines on MLIR's own tests, since the messages here differ.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence

from tensorlab.cli import common
from tensorlab.cli.expectations import unmet_expectations
from tensorlab.frontends.files import is_onnx
from tensorlab.frontends.saved import is_saved, save
from tensorlab.ir import Error, Module
from tensorlab.rewrite import apply
from tensorlab.syntax import source_of
from tensorlab.syntax.saving import destination, write

_MARKER = "// -----"
_DEFAULTS = {"split-input-file": _MARKER, "verify-diagnostics": "all"}
_FOR_WHOLE_TEXT = "split_input_file", "verify_diagnostics", "mlir_print_op_generic", "mlir_print_debuginfo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_program_arguments(parser)
    add = parser.add_argument
    add("-o", dest="output", default="-", metavar="FILE", help="where to write; by default, standard output")
    add("--split-input-file", metavar="[=MARKER]", help=f"treat the parts between lines of '{_MARKER}' separately")
    add(
        "--verify-diagnostics",
        choices=["all", "only-expected", "lines"],
        metavar="[=lines]",
        help="succeed if the errors are those that expected-error comments announce; 'lines' ignores their wording",
    )
    add("--mlir-print-op-generic", action="store_true", help="print the generic form")
    add("--mlir-print-debuginfo", action="store_true", help="print locations")
    for flag in "--allow-unregistered-dialect", "--mlir-print-local-scope", "--mlir-disable-threading":
        add(flag, action="store_true", help="always on; accepted so that commands for mlir-opt work")


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    # These flags take a value only after `=`, so that a file's name may follow them.
    words = [
        f"{word}={_DEFAULTS[word.lstrip('-')]}" if word[:1] == "-" and word.lstrip("-") in _DEFAULTS else word
        for word in words
    ]
    options = common.read_arguments(parser, words)
    steps, (text, name) = options.steps, common.read_input(options)
    if _replaces_toy(text, name, options):
        parser.error("the output is MLIR, and would replace a Toy program. Give -o another file.")
    if is_onnx(options.output) or (is_onnx(name) and common.overwrites_input(options)):
        parser.error("the output is MLIR, and not ONNX. Give -o a name that ends in .mlir.")
    if (is_onnx(name) or is_saved(text)) and not any(getattr(options, flag) for flag in _FOR_WHOLE_TEXT):
        module = apply(common.read_program(text, name, options), steps, within=options.within)
        _write_model(module, options.output)
        return 0
    if is_saved(text) and common.overwrites_input(options):
        parser.error("with these flags, the output would lose what tl.save kept. Give -o another file.")
    outputs, failed = [], False
    for part in _parts(source_of(text).text, options.split_input_file):
        output, errors = "", []
        try:
            module = apply(common.read_program(part, name, options), steps, within=options.within)
            output = module.text(options.mlir_print_op_generic, options.mlir_print_debuginfo)
        except Error as error:
            errors = [error]
        if options.verify_diagnostics:
            errors = unmet_expectations(source_of(part, name), errors, options.verify_diagnostics)
        for each in errors:
            common.report(each)
        outputs.append(output)
        failed |= bool(errors)
    if options.output == "-":
        sys.stdout.write(f"{options.split_input_file}\n".join(outputs))
    elif not failed:  # A failed run leaves an earlier output as it was.
        if not all(outputs) and common.overwrites_input(options):
            parser.error("the output lacks what had an error, and would replace it. Give -o another file.")
        write(destination(options.output, "program"), f"{options.split_input_file}\n".join(outputs).encode())
    return int(failed)


def _write_model(module: Module, output: str) -> None:
    """Its weights go into a file beside the text, or are left out of what is printed."""
    if output == "-":
        sys.stdout.write(str(module))
    else:
        save(module, output)


def _replaces_toy(text: str, name: str, options: argparse.Namespace) -> bool:
    if common.overwrites_input(options):
        return common.language_of(text, name, options) == "toy"
    return str(options.output).lower().endswith(".toy") and os.path.isfile(options.output)


def _parts(text: str, marker: str | None) -> Iterator[str]:
    """Each part comes after as many empty lines as stood before it, so that errors have the file's line numbers."""
    lines = 0
    for part in re.split(rf"^[ \t]*{re.escape(marker)}(?!-)", text, flags=re.MULTILINE) if marker else [text]:
        yield "\n" * lines + part
        lines += part.count("\n")
