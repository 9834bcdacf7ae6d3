"""Takes the manual's pictures from the tutorials, in real JupyterLab. Run it with `make pictures`."""

import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import nbformat  # noqa: E402
from support import jupyterlab_driver  # noqa: E402

with tempfile.TemporaryDirectory() as folder, jupyterlab_driver.start(Path(folder)) as lab:
    shutil.copy(ROOT / "notebooks/01-tour.ipynb", folder)
    with lab.open("01-tour.ipynb", height=1400, scale=1.5) as page:
        page.locator(".jp-CodeCell").nth(1).screenshot(path=HERE / "cell.png")

    tutorial = nbformat.read(ROOT / "notebooks/05-exploring-a-model.ipynb", as_version=4)
    lab.write_notebook("explorer.ipynb", *(cell.source for cell in tutorial.cells[1:3]))
    with lab.open("explorer.ipynb", width=1300, height=1000, scale=1.5) as page:
        jupyterlab_driver.run_all(page)
        page.wait_for_selector(".tl-explorer .tl-chosen")
        page.locator(".tl-explorer").screenshot(path=HERE / "explorer.png")
