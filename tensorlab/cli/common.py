"""What the commands share: reading a program, taking passes as flags, and reporting errors."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Sequence
from itertools import pairwise

from tensorlab.cli.loading import import_user_code
from tensorlab.frontends import from_onnx
from tensorlab.frontends.files import READERS, is_onnx
from tensorlab.frontends.toy import looks_like_toy
from tensorlab.ir import Error, Module, suggestion
from tensorlab.rewrite import find_pass, passes, steps_of
from tensorlab.syntax.sources import decode, read_text

_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)

_EPILOG = """Each pass is also a flag: --cse, or --pass='key=value' with options. They run in the order given. A long
flag may have one dash or two. The exit status is 1 after an error in the program or in loaded Python, which goes to
standard error as file:line:column, and 2 after an error in the command. A file is written whole or not at all. It keeps
its mode, and a symbolic link stays a link."""


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", help="an .mlir, .toy or .onnx file; by default, standard input")
    parser.add_argument("--lang", choices=READERS, help="the language, if neither the file's name nor a `def` says")
    parser.add_argument("--sizes", type=_sizes, default={}, metavar="NAME=N,...", help="of a model's open dimensions")
    parser.add_argument(
        "-p", "--pass-pipeline", action="append", default=[], metavar="PIPELINE", help="passes to apply"
    )
    parser.add_argument("--within", metavar="LAYER", help="apply the passes only to the layers of this name")
    parser.add_argument(
        "--load",
        action="append",
        metavar="FILE_OR_MODULE",
        help="Python to import first, for its dialects and passes: a file, which may import the files beside it, a "
        "package's folder, or a module that is installed or in the current folder; may be repeated",
    )
    parser.epilog = _EPILOG


def _sizes(text: str) -> dict[str, int]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    if not all(name.strip() and size.strip().isdecimal() for name, _, size in pairs):
        raise argparse.ArgumentTypeError(f"write them as in batch_size=1,sequence_length=128, not as {text!r}.")
    return {name.strip(): int(size) for name, _, size in pairs}


def read_arguments(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """Like `mlir-opt`, this takes a pass as a flag, and any long flag with one dash or two."""
    known = {flag for action in parser._actions for flag in action.option_strings}
    for word, following in pairwise([*words, "-"]):  # First, since what is loaded adds flags.
        if (flag := _FLAG.fullmatch(word)) and flag[1] == "load" and (name := flag[2] or following)[:1] != "-":
            import_user_code(name)
    spelled = []
    for word in words:
        flag = _FLAG.fullmatch(word)
        if flag is None or word in ("-inf", "-nan") or (word[1] != "-" and len(flag[1]) == 1):
            spelled.append(word)
        elif f"--{flag[1]}" in known:
            spelled.append(f"--{word.lstrip('-')}")
        elif find_pass(flag[1]):
            spelled.append(f"--pass-pipeline={flag[1]}{{{flag[2] or ''}}}")
        else:
            names = [*passes(), *(name.lstrip("-") for name in known)]
            parser.error(f"unknown option or pass '{word}'.{suggestion(flag[1], names, '--')}")
    options = parser.parse_intermixed_args(spelled)
    if re.fullmatch(r"\w[\w-]*", options.file) and not os.path.exists(options.file) and find_pass(options.file):
        parser.error(f"'{options.file}' is a pass, not a file. A pipeline with spaces in it needs quotes.")
    if options.sizes and not is_onnx(options.file):
        parser.error("--sizes is for an .onnx file.")
    try:
        options.steps = steps_of(options.pass_pipeline)
    except Error as error:
        parser.error(error.message.replace("tl.passes() lists them.", f"The passes are: {', '.join(passes())}."))
    return options


def read_input(options: argparse.Namespace) -> tuple[str, str]:
    """The program's text, and the name under which errors mention it. An ONNX model has no text."""
    if is_onnx(options.file):
        return "", options.file
    if options.file == "-":
        return decode(sys.stdin.buffer.read() if sys.stdin else b"", "<stdin>"), "<stdin>"
    return read_text(options.file), options.file


def overwrites_input(options: argparse.Namespace) -> bool:
    """Whether `-o` names the file that is read: by any path or link, or as standard input."""
    return overwrites(options.output, options.file)


def overwrites(output: str, file: str) -> bool:
    output = os.path.expanduser(output)
    try:
        read = os.fstat(0) if file == "-" else os.stat(os.path.expanduser(file))
        return os.path.isfile(output) and os.path.samestat(read, os.stat(output))
    except (OSError, ValueError):  # Reading the input will say what is wrong with it.
        return False


def language_of(text: str, name: str, options: argparse.Namespace) -> str:
    language: str = options.lang or name.rpartition(".")[2].lower()
    if language in READERS:
        return language
    return "toy" if looks_like_toy(text) else "mlir"


def read_program(text: str, name: str, options: argparse.Namespace) -> Module:
    if is_onnx(name):
        return from_onnx(name, **options.sizes)
    return READERS[language_of(text, name, options)](text, filename=name)


def report(error: Error) -> None:
    """In the form that compilers use, and that editors can follow."""
    place = error.location
    where = f"{place.file}:{place.line}:{place.column}" if place else "tensorlab"
    print(f"{where}: error: {error.message}\n{place.quote() if place else ''}".rstrip(), file=sys.stderr)
