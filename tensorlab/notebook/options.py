"""Reading the line of a magic. Every word keeps its place, so that an error can point at it."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.frontends.files import READERS
from tensorlab.ir import Error, Location, suggestion
from tensorlab.ir.errors import look_alike
from tensorlab.ir.locations import Source

SHOWS = ("graph", "text", "diff", "ast", "none")
CHECKS = ("close", "strict")

# Each option, the field that it sets, and what it takes.
OPTIONS = {
    "-p": ("pipeline", "a pipeline, such as canonicalize,cse"),
    "--within": ("within", "the name of a layer, such as h.1"),
    "-o": ("name", "the name of a variable"),
    "--lang": ("language", f"one of {', '.join(READERS)}"),
    "--show": ("show", f"one of {', '.join(SHOWS)}"),
    "--widget": ("widget", "no value"),
    "--check": ("check", f"no value, or one of {', '.join(CHECKS)}"),
    "--prove": ("prove", f"no value, or one of {', '.join(CHECKS)}"),
    "--reduce": ("reduce", "no value"),
    "--time": ("time", "no value"),
    "--entry": ("entry", "the name of a function"),
    "--backend": ("backend", "the name of a backend"),
    "--device": ("device", "the name of a device"),
    "--run": ("arguments", "the program's arguments"),
}
CHOICES = {"--show": SHOWS, "--lang": tuple(READERS), "--check": CHECKS, "--prove": CHECKS}
_SWITCHES = ("--widget", "--reduce", "--time")
_NEED_PASSES = {
    "--check": "compares the program before and after passes",
    "--prove": "compares the program before and after passes",
    "--reduce": "shrinks a program on which passes go wrong",
    "--within": "says where passes act",
}


class Word(NamedTuple):
    text: str
    location: Location


@dataclass
class Options:
    subject: Word | None = None
    """The one word that belongs to no option."""
    subject_follows: str | None = None
    """The option before it, unless it stands first."""
    name: Word | None = None
    pipeline: Word | None = None
    within: Word | None = None
    language: Word | None = None
    show: Word | None = None
    widget: Word | None = None
    check: Word | None = None
    prove: Word | None = None
    """These two say how floats are compared."""
    reduce: Word | None = None
    time: Word | None = None
    entry: Word | None = None
    backend: Word | None = None
    device: Word | None = None
    arguments: list[Word] | None = None
    """`None` without `--run`."""


def read_options(source: Source, start: int, end: int) -> Options:
    """The options that stand between two offsets of a cell."""
    options = Options()
    words = list(_split(source, start, end))[::-1]
    flag = None
    while words:
        word = words.pop()
        if _is_option(word, options):
            flag = word.text.partition("=")[0]
            _read_option(word, words, options)
        elif options.subject is None:
            options.subject, options.subject_follows = word, flag
        else:
            if hint := look_alike(options.subject.text + word.text):
                raise Error(f"cannot read this line.{hint}", word.location)
            hint = " Passes are separated by commas." if options.pipeline else ""
            raise Error(f"did not expect {word.text!r} here.{hint}", word.location)
    _check(options)
    return options


def _check(options: Options) -> None:
    """Refuses a value that an option does not take, and options that do not go together."""
    given = {flag: getattr(options, field) for flag, (field, _) in OPTIONS.items()}
    for flag, known in CHOICES.items():
        if (word := given[flag]) and word.text not in known:
            raise Error(f"{flag} takes {OPTIONS[flag][1]}.{suggestion(word.text, known)}", word.location)
    if options.show and options.show.text == "diff" and not options.pipeline:
        raise Error("--show diff needs passes to compare: add -p PIPELINE.", options.show.location)
    for flag, purpose in _NEED_PASSES.items():
        if given[flag] and not options.pipeline:
            raise Error(f"{flag} {purpose}: add -p PIPELINE.", given[flag].location)
    other = options.show or options.widget or options.time or options.backend or options.device or options.prove
    if options.reduce and other:
        raise Error("--reduce goes only with -p, --check, --entry and the arguments of --run.", other.location)
    if options.show and options.widget:
        raise Error("--show chooses among the static views, so it cannot go with --widget.", options.widget.location)
    if options.arguments is None and not options.time and (unused := options.backend or options.device):
        raise Error("--backend and --device say how to run the program: add --run or --time.", unused.location)
    is_run = options.arguments is not None or options.time or options.check or (options.widget and not options.pipeline)
    if options.entry and not (is_run or options.reduce or options.prove):
        raise Error("--entry says which function to run: add --run, --check or --time.", options.entry.location)
    if options.time and options.backend and options.backend.text not in ("jax", "native"):
        raise Error("--time measures the jax and native backends only.", options.backend.location)


def require_variable_name(word: Word) -> None:
    if not word.text.isidentifier() or keyword.iskeyword(word.text):
        raise Error(f"{word.text!r} cannot be the name of a Python variable.", word.location)


def _is_option(word: Word, options: Options) -> bool:
    """Among arguments, `-1` and `-x` are Python."""
    if options.arguments is None:
        return word.text.startswith("-")
    return word.text.startswith("--") or word.text.partition("=")[0] in OPTIONS


def _read_option(word: Word, following: list[Word], options: Options) -> None:
    flag, equals, attached = word.text.partition("=")
    if flag not in OPTIONS:
        hint = suggestion(flag, OPTIONS) or f" The options are {', '.join(OPTIONS)}."
        raise Error(f"unknown option {flag!r}.{hint}", word.location)
    name, wanted = OPTIONS[flag]
    if getattr(options, name) is not None:
        raise Error(f"{flag} is given twice.", word.location)
    if equals and flag in _SWITCHES:
        raise Error(f"{flag} takes {wanted}.", word.location)
    if equals:
        following.append(Word(_unquoted(attached), word.location))
    if flag in _SWITCHES:
        setattr(options, name, word)
    elif name == "arguments":
        options.arguments = []
        while following and not _is_option(following[-1], options):
            options.arguments.append(following.pop())
    elif following and not following[-1].text.startswith("-"):
        setattr(options, name, _pipeline(following) if name == "pipeline" else following.pop())
    elif name in ("check", "prove"):
        setattr(options, name, Word(CHECKS[0], word.location))
    else:
        raise Error(f"{flag} needs {wanted}.", word.location)


def _pipeline(following: list[Word]) -> Word:
    """A space beside a comma, or before a pass's options, does not end it."""
    text, location = following.pop()
    while following and not following[-1].text.startswith("-"):
        if not text.rstrip().endswith(",") and not following[-1].text.startswith((",", "{")):
            break
        text += f" {following.pop().text}"
    return Word(text, location)


def _split(source: Source, start: int, end: int) -> Iterator[Word]:
    """Spaces separate words, except within quotes and brackets. A `#` that starts a word starts a comment."""
    text, position = source.text, start
    while position < end and text[position] != "#":
        if text[position].isspace():
            position += 1
            continue
        first, opened = position, list[int]()
        while position < end and (opened or not text[position].isspace()):
            character, innermost = text[position], text[opened[-1]] if opened else ""
            if innermost and character == _CLOSERS[innermost]:
                opened.pop()
            elif character in _CLOSERS and innermost not in ("'", '"'):
                opened.append(position)
            position += 1
        if opened:
            raise Error(f"this {text[opened[-1]]} is never closed.", source.place(opened[-1]))
        yield Word(_unquoted(text[first:position]), source.place(first))


_CLOSERS = {"(": ")", "[": "]", "{": "}", "'": "'", '"': '"'}


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
