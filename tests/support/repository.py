"""The repository: where it is, which libraries it declares, and a copy of its source that a test may edit."""

import shutil
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCE_FOLDERS = PYPROJECT["tool"]["hatch"]["build"]["only-include"]
EXTRAS = sorted(PYPROJECT["project"]["optional-dependencies"].keys() - {"dev"})


def _by_name(lines):
    return {canonicalize_name(one.name): one.specifier for one in map(Requirement, lines)}


def declared():
    """Return the allowed versions of each library that users may install, by its name."""
    project = PYPROJECT["project"]
    optional = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    return _by_name(project["dependencies"] + optional)


def development_tools():
    return _by_name(PYPROJECT["project"]["optional-dependencies"]["dev"]).keys() - declared().keys()


def pinned():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def copy_source(folder, compiled=False):
    left_out = shutil.ignore_patterns(*([] if compiled else ["*.nb[ic]"]))
    for name in SOURCE_FOLDERS:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=left_out)
    return folder
