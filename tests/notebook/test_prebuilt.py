"""The committed build of the JupyterLab extension."""

import json
import runpy
import tomllib
from pathlib import Path

from tensorlab.frontends.files import READERS
from tensorlab.frontends.toy.parser import KEYWORDS

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "extensions/jupyterlab"


def test_the_build_is_of_the_current_source():
    build = runpy.run_path(str(EXTENSION / "build.py"))
    assert build["STAMP"].read_text().strip() == build["source_hash"](), "run `make extension`"


def test_the_build_is_installed_where_jupyterlab_looks_for_it():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    source = "extensions/jupyterlab/prebuilt"
    target = wheel["shared-data"][source]
    package = json.loads((ROOT / source / "package.json").read_text())
    assert target == f"share/jupyter/labextensions/{package['name']}"
    assert (ROOT / source / package["jupyterlab"]["_build"]["load"]).is_file()


def test_the_editor_knows_every_language_and_toys_keywords():
    source = (EXTENSION / "src/languages.ts").read_text()
    assert all(f'define("{name}"' in source for name in READERS) and "|".join(KEYWORDS) in source
