"""Takes the manual's pictures in real JupyterLab: each is the output of the example before it.

Arguments name pages, as in `docs/views.md`. With none, as in `make pictures`, it takes them all.
"""

import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support import jupyterlab_driver  # noqa: E402
from support.manual import PAGES, ROOT, examples  # noqa: E402


def take_pictures(lab, page):
    cells = examples(page)
    while cells and not cells[-1].picture:
        cells.pop()
    if not cells:
        return
    lab.write_notebook(f"{page.stem}.ipynb", *(cell.source for cell in cells))
    with lab.open(f"{page.stem}.ipynb", width=960, height=2000) as tab:  # About as wide as a page of the site.
        jupyterlab_driver.run_all(tab)
        errors = tab.locator("[data-mime-type='application/vnd.jupyter.error']").all_inner_texts()
        assert not errors, errors
        tab.wait_for_timeout(3000)  # A widget draws itself after its cell has ended.
        for at, cell in enumerate(cells):
            if cell.picture:
                output = tab.locator(".jp-CodeCell").nth(at).locator(".jp-OutputArea-output").last
                output.screenshot(path=cell.picture)
                print(cell.picture)


def take_cover(lab):
    """The README's first picture is a whole cell of the tour."""
    shutil.copy(ROOT / "notebooks/01-tour.ipynb", lab.folder)
    with lab.open("01-tour.ipynb", width=1000, height=1400, scale=1.5) as tab:
        tab.locator(".jp-CodeCell").nth(1).screenshot(path=HERE / "cell.png")


with tempfile.TemporaryDirectory() as folder, jupyterlab_driver.start(Path(folder)) as lab:
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        take_pictures(lab, page)
        if page == ROOT / "README.md":
            take_cover(lab)
