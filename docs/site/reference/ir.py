"""The pages on ops, passes and rules, from their declarations."""

import inspect
import re
from itertools import groupby

from support.public_objects import WORDS
from support.rule_examples import PROVED_TYPES, is_proved

import tensorlab as tl
from reference.markup import code, code_list, definitions, paragraphs, table
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.ir.constraints import NAMED_CONSTRAINTS
from tensorlab.ir.traits import TRAITS
from tensorlab.notebook.documentation import parts_of


def op_entry(decl):
    parts = {title: list(map(code if title == "Syntax" else part, rows)) for title, rows in parts_of(decl).items()}
    if decl.traits:
        parts["Traits"] = [", ".join(f"[{trait}](#trait-{trait})" for trait in sorted(decl.traits))]
    return paragraphs(f"## {decl.name}", inspect.cleandoc(decl.doc), definitions(parts))


def part(row):
    """`name: what it takes`, where the second half is plain text, such as `tensor<*xf32>`."""
    name, colon, rest = row.partition(": ")
    return code(name) + colon + re.sub(r"[*<\[_]", r"\\\g<0>", rest)


def dialects():
    return {dialect: list(group) for dialect, group in groupby(tl.ops().values(), lambda decl: decl.dialect)}


def dialect_pages():
    for dialect, ops in dialects().items():
        yield f"ops/{dialect.name}", paragraphs(f"# {dialect.name}", inspect.cleandoc(dialect.doc), *map(op_entry, ops))


def ops_page():
    rows = [
        [f"[{dialect.name}](ops/{dialect.name}.md)", str(len(ops)), " ".join(dialect.doc.split("\n\n")[0].split())]
        for dialect, ops in dialects().items()
    ]
    return paragraphs(
        "# Ops",
        "Every built-in op, from its declaration. In a notebook, `tl.ops()` lists them, and Shift-Tab describes one.",
        table(["Dialect", "Ops", "About"], rows),
        "```{toctree}\n:hidden:\n:glob:\nops/*\n```",
    )


def declarations_page():
    def traits(are_public):
        names = [name for name in TRAITS if (name in WORDS["trait"]) == are_public]
        return table(["Trait", "Says of an op"], [[f"[`{name}`]{{#trait-{name}}}", TRAITS[name]] for name in names])

    return paragraphs(
        "# Declaring an op",
        "The words that `Dialect.op` takes. [The guide](../extending.md) shows them in use.",
        "## Types of operands and results",
        table(["Constraint", "Accepts"], [[code(n), NAMED_CONSTRAINTS[n].description] for n in WORDS["constraint"]]),
        "## Attributes",
        table(["Kind", "Accepts"], [[code(name), NAMED_KINDS[name].description] for name in WORDS["kind"]]),
        "## Effects",
        code_list(WORDS["effect"]),
        "## Traits",
        traits(are_public=True),
        "Built-in ops also have the following traits, which may change in any release.",
        traits(are_public=False),
    )


def pass_entry(found):
    options = [
        f"`{name}`: {str(each.annotation).partition(' |')[0]}"
        + ("" if each.default in (None, "", each.empty) else f", by default `{each.default}`")
        for name, each in found.parameters.items()
    ]
    return paragraphs(f"## {found.name}", found.doc, definitions({"Options": options}))


def passes_page():
    introduction = "Every built-in pass. Give options as `name{key=value}` in a [pipeline](../passes.md)."
    return paragraphs("# Passes", introduction, *map(pass_entry, tl.passes().values()))


def rules_page():
    """The tests prove each rule that this marks, and read the same table."""
    sections = [
        "# Rules",
        "The rules of `canonicalize`. The tests [prove](../checking.md) those that are marked, for IEEE floats, on the "
        f"element types {', '.join(map(code, PROVED_TYPES))}, and Toy's on `f64`. "
        "For a rule that is not element-wise, the proofs "
        "cover all values in sample programs. The other rules are [checked](../checking.md) on many inputs.",
    ]
    for dialect in dict.fromkeys(decl.dialect for decl in tl.ops().values() if decl.dialect.rules):
        rows = [f"- {code(rule.name)}{' **Proved.**' * is_proved(dialect.name, rule)}" for rule in dialect.rules]
        sections += [f"## {dialect.name}", "\n".join(dict.fromkeys(rows))]
    return paragraphs(*sections)
