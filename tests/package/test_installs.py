"""Penchant as a user installs it: outside the checkout, and with no extras."""

import subprocess
import sys

import pytest

from tests.support import servers
from tests.support.repository import ROOT


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        [source] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", source], check=True)
    monkeypatch.setattr(servers, "PENCHANT", tmp_path / "venv/bin/penchant")


def test_it_imports_trains_and_serves(installed, installation):
    installation.run("import", "-", input="user,item,rating\nann,dune,5\nbob,dune,4\nbob,heat,2\n")
    installation.run("train")
    server = installation.serve("--no-trainer")
    assert [one["item"] for one in server.ok("GET", "/recommend/ann")["items"]] == ["heat"]
    for page in ("/", "/docs"):
        assert "<html" in server.http.get(page).raise_for_status().text

    installation.settings["dask_scheduler"] = f"tcp://127.0.0.1:{servers.free_port()}"
    assert "`dask` extra" in installation.run("train", check=False).stderr
    installation.settings["database_url"] = f"postgresql://127.0.0.1:{servers.free_port()}/none"
    assert "`postgres` extra" in installation.run("status", check=False).stderr
