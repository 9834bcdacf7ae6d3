"""One JupyterLab and one browser for all the browser tests."""

import shutil

import pytest
from support import jupyterlab_driver


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    pytest.importorskip("playwright")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with jupyterlab_driver.start(tmp_path_factory.mktemp("lab")) as running:
        yield running
