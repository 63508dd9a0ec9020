import subprocess

import pytest

from tests.support.repository import ROOT


@pytest.fixture(scope="session")
def make_clone(tmp_path_factory):
    """Clones hold what is committed, as a user gets it."""

    def clone(*options):
        folder = tmp_path_factory.mktemp("clone") / "penchant"
        subprocess.run(["git", "clone", "--quiet", *options, ROOT, folder], check=True)
        return folder

    return clone
