"""The page on the magics and the command line, from their help."""

import inspect

from reference.markup import paragraphs
from tensorlab import cli
from tensorlab.notebook.magics import TensorMagics


def entry(name, text):
    return paragraphs(f"## {name}", f"```text\n{text.strip()}\n```")


def page():
    _, parsers = cli.parsers_of(cli.COMMANDS)
    return paragraphs(
        "# Magics and commands",
        "What `%tensorir?` and `--help` print. [The guide](../notebook.md) has examples.",
        entry("%tensorir", inspect.getdoc(TensorMagics.tensorir)),
        *(entry(f"tensorlab {name}", parser.format_help()) for name, parser in parsers.items()),
    )
