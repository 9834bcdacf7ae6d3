"""The wheel, built from the source distribution as an installer would, holds what an installation needs."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder]
    subprocess.run(command, cwd=source, check=True)
    (built,) = folder.iterdir()
    return built


def files(folder, pattern):
    paths = (path for path in folder.glob(pattern) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("distributions")
    with tarfile.open(build("sdist", ROOT, folder / "sdist")) as sdist:
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)
        sdist.extractall(folder / "source")
    (source,) = (folder / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, folder / "wheel")) as wheel:
        return set(wheel.namelist())


def test_it_holds_the_whole_package_and_the_course_and_nothing_else(shipped):
    course = files(ROOT, "notebooks/*") | files(ROOT, "notebooks/saved/*")
    course |= files(ROOT, "docs/*.md") | files(ROOT, "docs/pictures/*.png")
    expected = files(ROOT, "tensorlab/**/*") | {f"tensorlab/course/{name}" for name in course}
    assert {"tensorlab/py.typed", "tensorlab/backends/native/runtime/run.ll"} <= expected
    assert {name for name in shipped if not name.startswith("tensorlab-")} == expected


def test_it_holds_the_built_extension_where_jupyterlab_looks(shipped):
    place = ".data/data/share/jupyter/labextensions/jupyterlab-tensorlab/"
    extension = {name.partition(place)[2] for name in shipped if place in name}
    assert extension == files(ROOT / "extensions/jupyterlab/prebuilt", "**/*")
