"""Programs that tests need from the machine."""

import os
import shutil

import pytest


def missing(what):
    """Skip the test for lack of a program, except in CI, where every test has to run."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def find_program(name, source):
    """Return the program's path. `source` says where to get it."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(f"{name} ({source})")
