"""Pieces of Markdown."""


def paragraphs(*texts):
    return "\n\n".join(filter(None, texts))


def code(text):
    return f"`` {' '.join(text.split())} ``"


def code_list(names):
    return ", ".join(map(code, sorted(set(names), key=str.lower)))


def table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def definitions(rows):
    """A definition list, from the lines that each term has."""
    return paragraphs(*("\n: ".join([term, *lines]) for term, lines in rows.items() if lines))
