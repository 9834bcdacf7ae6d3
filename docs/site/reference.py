"""A Sphinx extension that writes docs/reference from the declarations of ops, and from docstrings."""

import inspect
import re
import runpy
import shutil
from functools import cached_property
from itertools import groupby
from pathlib import Path

from sphinx.pycode import ModuleAnalyzer

import tensorlab as tl
from tensorlab.ir.traits import TRAITS
from tensorlab.notebook.documentation import parts_of

_ARGUMENTS = re.compile(r"^Args:\n((?: .*\n?)+)", re.MULTILINE)


def paragraphs(*texts):
    return "\n\n".join(filter(None, texts))


def code(text):
    return f"`` {' '.join(text.split())} ``"


def definitions(rows):
    """A definition list, from the lines that each term has."""
    return paragraphs(*("\n: ".join([term, *lines]) for term, lines in rows.items() if lines))


def op_entry(decl):
    parts = {title: list(map(code if title == "Syntax" else part, rows)) for title, rows in parts_of(decl).items()}
    if decl.traits:
        parts["Traits"] = [", ".join(f"[{trait}](#trait-{trait})" for trait in sorted(decl.traits))]
    return paragraphs(f"## {decl.name}", decl.doc, definitions(parts))


def part(row):
    """`name: what it takes`, where the second half is plain text, such as `tensor<*xf32>`."""
    name, colon, rest = row.partition(": ")
    return code(name) + colon + re.sub(r"[*<\[_]", r"\\\g<0>", rest)


def op_pages():
    rows = []
    for dialect, group in groupby(tl.ops().values(), lambda decl: decl.dialect):
        entries = list(map(op_entry, group))
        rows.append(f"| [{dialect.name}](ops/{dialect.name}.md) | {len(entries)} | {' '.join(dialect.doc.split())} |")
        yield f"ops/{dialect.name}", paragraphs(f"# {dialect.name}", dialect.doc, *entries)
    traits = [f"| [`{name}`]{{#trait-{name}}} | {meaning} |" for name, meaning in TRAITS.items()]
    index = paragraphs(
        "# Ops",
        "Every built-in op, from its declaration. In a notebook, `tl.ops()` lists them, and Shift-Tab describes one.",
        "\n".join(["| Dialect | Ops | About |", "|---|--:|---|", *rows]),
        "```{toctree}\n:hidden:\n:glob:\nops/*\n```",
        "## Traits",
        "\n".join(["| Trait | Says of an op |", "|---|---|", *traits]),
    )
    yield "ops", index


def pass_entry(found):
    options = [
        f"`{name}`: {str(each.annotation).partition(' |')[0]}"
        + ("" if each.default in (None, "", each.empty) else f", by default `{each.default}`")
        for name, each in found.parameters.items()
    ]
    return paragraphs(f"## {found.name}", found.doc, definitions({"Options": options}))


def rules_page():
    """The tests prove each rule that this marks, and read the same table."""
    tested = runpy.run_path(str(Path(__file__).parents[2] / "tests/support/rule_examples.py"))
    sections = [
        "# Rules",
        "The rules of `canonicalize`. The tests [prove](../proofs.md) those that are marked, for IEEE floats, on the "
        f"element types {', '.join(map(code, tested['PROVED_TYPES']))}, and Toy's on `f64`. "
        "For a rule that is not element-wise, the proofs "
        "cover all values in sample programs. The other rules are [checked](../checking.md) on many inputs.",
    ]
    for dialect in dict.fromkeys(decl.dialect for decl in tl.ops().values() if decl.dialect.rules):
        rows = [
            f"- {code(rule.name)}{' **Proved.**' * tested['is_proved'](dialect.name, rule)}" for rule in dialect.rules
        ]
        sections += [f"## {dialect.name}", "\n".join(dict.fromkeys(rows))]
    return paragraphs(*sections)


def docstring(thing):
    """Docstrings are Markdown, but for the lines under `Args:`."""

    def as_list(arguments):
        return re.sub(r"^    (\w[\w, ]*):", r"- `\1`:", arguments[1], flags=re.MULTILINE)

    return _ARGUMENTS.sub(as_list, inspect.getdoc(thing) or "")


def signature(function):
    """Without the annotations, most of which name private types."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def directive(kind, name, *texts, depth=0):
    fence = "`" * (6 - depth)
    return f"{fence}{{py:{kind}}} {name}\n\n{paragraphs(*texts)}\n{fence}"


def public_members(cls):
    """Those in its row of the manual's table, with a schedule's from the row of a trace."""
    rows = (Path(__file__).parents[1] / "interface.md").read_text(encoding="utf-8").splitlines()
    starts = (f"| `tl.{cls.__name__}` |", *["| Trace |"] * (cls is tl.Schedule))
    listed = {name for row in rows if row.startswith(starts) for name in re.findall(r"`(\w+)`", row)}
    return listed | {name for name in vars(cls) if name.startswith(("visit_", "leave_", "mutate_"))}


def members(cls):
    """The public ones of the class and of its private bases. A field's text is the string under it in the source."""
    seen, public = set(), public_members(cls)
    for base in cls.__mro__:
        if not base.__module__.startswith("tensorlab") or (base is not cls and base.__name__ in tl.__all__):
            break
        notes = ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
        fields = [name for owner, name in notes if owner == base.__name__]
        for name in [*inspect.get_annotations(base), *fields, *vars(base)]:
            if name not in public or name in seen:
                continue
            seen.add(name)
            member = getattr(cls, name, None)
            if inspect.isfunction(member) or inspect.ismethod(member):
                yield directive("method", name + signature(member), docstring(member), depth=1)
            elif isinstance(member, property | cached_property):
                yield directive("attribute", name, docstring(member), depth=1)
            else:
                yield directive("attribute", name, "\n".join(notes.get((base.__name__, name), [])), depth=1)


def api_entry(name):
    thing = getattr(tl, name)
    if not inspect.isclass(thing):
        return directive("function", name + signature(thing), docstring(thing))
    if issubclass(thing, Exception):
        return directive("exception", name, docstring(thing), *members(thing))
    arguments = signature(thing.__init__) if inspect.isfunction(thing.__init__) else ""
    return directive("class", name + arguments, docstring(thing), *members(thing))


def pages():
    yield from op_pages()
    introduction = "Every built-in pass. Give options as `name{key=value}` in a [pipeline](../passes.md#pipelines)."
    yield "passes", paragraphs("# Passes", introduction, *map(pass_entry, tl.passes().values()))
    yield "rules", rules_page()
    entries = [
        paragraphs(f"## {'Classes' if is_class else 'Functions'}", *map(api_entry, names))
        for is_class, names in groupby(sorted(tl.__all__, key=str.swapcase), lambda name: name[0].isupper())
    ]
    introduction = "The public names of `import tensorlab as tl`, which [later releases keep](../interface.md)."
    yield "python", paragraphs("# Python interface", introduction, *entries)


def write_pages(app):
    folder = app.srcdir / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in pages():
        path = folder / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n", encoding="utf-8")


def setup(app):
    app.connect("builder-inited", write_pages)
