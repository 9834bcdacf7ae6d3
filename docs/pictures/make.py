"""Takes the README's pictures from the tour, in real JupyterLab. Run it with `make pictures`."""

import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import jupyterlab_driver  # noqa: E402

with tempfile.TemporaryDirectory() as folder, jupyterlab_driver.start(Path(folder)) as lab:
    shutil.copy(ROOT / "notebooks/01-tour.ipynb", folder)
    with lab.open("01-tour.ipynb", height=1400, scale=1.5) as page:
        page.locator(".jp-CodeCell").nth(1).screenshot(path=HERE / "cell.png")
