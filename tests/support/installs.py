"""What an install needs, a copy of one that a test may edit, and an account that may not."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = ["migrations", "penchant", "service", "trainer"]
EXTRAS = sorted(PYPROJECT["project"]["optional-dependencies"].keys() - {"dev"})

IS_ROOT = os.geteuid() == 0
# Under root this is a number with no name and no home, as with `docker run --user`.
ACCOUNT = 54321 if IS_ROOT else os.geteuid()


def declared():
    """Return the allowed versions of each library that users may install, by its name."""
    project = PYPROJECT["project"]
    optional = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    requirements = map(Requirement, project["dependencies"] + optional)
    return {canonicalize_name(one.name): one.specifier for one in requirements}


def pinned():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def copy_source(folder, compiled=False):
    for package in PACKAGES:
        left_out = shutil.ignore_patterns(*([] if compiled else ["*.nb[ic]"]))
        shutil.copytree(ROOT / package, folder / package, ignore=left_out)
    return folder


def make_read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)


def folder_of_account(folder):
    folder.mkdir()
    os.chown(folder, ACCOUNT, -1)
    return folder


def python_of_account():
    """Return the command for Python without root. It can still read a Python that is in root's home."""
    user = [f"--reuid={ACCOUNT}", f"--regid={ACCOUNT}", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return [shutil.which("setpriv"), *user, *reading, sys.executable] if IS_ROOT else [sys.executable]


def homeless_env(source, **variables):
    """Return an environment that runs `source` and names no place for a cache, except in `variables`."""
    places = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    inherited = {name: value for name, value in os.environ.items() if name not in places}
    chosen = {"PYTHONPATH": source, "HOME": "/nonexistent"} | variables
    return inherited | {name: str(value) for name, value in chosen.items()}
