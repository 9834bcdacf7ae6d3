"""A Sphinx extension that makes a site of the README, the manual and the tutorials."""

import re
import shutil
from urllib.parse import quote

import reference
from docutils import nodes
from IPython.lib.lexers import IPython3Lexer
from pygments.token import Keyword

from tensorlab.view.text.highlight import MlirLexer, ToyLexer

_LINK = re.compile(r"\[([^]]+)\]\(([\w/-]+)\.(?:md|ipynb)\)")


class CellLexer(IPython3Lexer):
    """Python, unless the cell is a program under `%%tensorir`, or one that it writes to a file."""

    def get_tokens_unprocessed(self, text):
        if not re.match(r"%%tensorir|%%writefile \S+\.mlir", text):
            yield from super().get_tokens_unprocessed(text)
            return
        magic, _, program = text.partition("\n")
        yield 0, Keyword, f"{magic}\n"
        lexer = ToyLexer() if re.search(r"--lang[ =]toy", magic) else MlirLexer()
        for at, kind, token in lexer.get_tokens_unprocessed(program):
            yield at + len(magic) + 1, kind, token


def table_links(text):
    """The title and the page of each link in a table."""
    return _LINK.findall("\n".join(line for line in text.splitlines() if line.startswith("|")))


def add_navigation(app, name, source):
    """The README's table is the manual's index, and the course has its own. Sphinx warns of a page in neither."""
    if name != app.config.root_doc:
        return
    course = (app.srcdir / "notebooks/README.md").read_text(encoding="utf-8")
    tutorials = [f"{title.replace('`', '')} <notebooks/{page}>" for title, page in table_links(course)]
    parts = {
        "Tutorials": ["notebooks/README", *tutorials],
        "Manual": [page for _, page in table_links(source[0])],
        "Reference": [f"docs/reference/{page}" for page in reference.PAGES],
    }
    for caption, entries in parts.items():
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""])


def link_to_binder(app, tree, name):
    """Under the title of the home page and of each tutorial, if the repository has an address."""
    tutorials = sorted(page for page in app.env.found_docs if app.env.doc2path(page).suffix == ".ipynb")
    page = tutorials[0] if name == app.config.root_doc else name
    if app.config.repository and page in tutorials:
        repository = quote(app.config.repository, safe="")
        address = f"https://mybinder.org/v2/git/{repository}/HEAD?urlpath=lab/tree/{page}.ipynb"
        link = nodes.reference("", "Run it in your browser, on Binder", refuri=address)
        tree.next_node(nodes.section).insert(1, nodes.paragraph("", "", link))


def add_home_page(app, error):
    if error is None:
        shutil.copyfile(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_config_value("repository", "", "html")
    for language, lexer in {"ipython": CellLexer, "ipython3": CellLexer, "mlir": MlirLexer, "toy": ToyLexer}.items():
        app.add_lexer(language, lexer)
    app.connect("source-read", add_navigation)
    app.connect("doctree-resolved", link_to_binder)
    app.connect("build-finished", add_home_page)
