"""Penchant where a service manager or a container puts it."""

import os
import subprocess
import sys

from tests.support import servers
from tests.support.accounts import ACCOUNT, folder_of_account, homeless_env, make_read_only, python_of_account
from tests.support.repository import ROOT, copy_source

MAIN = "from penchant.cli.main import main; main()"


def test_an_account_with_no_home_imports_trains_and_serves_from_an_install_that_it_cannot_write(
    installation, tmp_path, monkeypatch
):
    source = copy_source(tmp_path / "source", compiled=True)
    command = source / "penchant-as-account"
    command.write_text(f'#!/bin/sh\nexec {" ".join(python_of_account())} -c "{MAIN}" "$@"\n')
    command.chmod(0o755)
    make_read_only(source)
    monkeypatch.setattr(servers, "PENCHANT", command)
    monkeypatch.setattr(os, "environ", homeless_env(source, TMPDIR=folder_of_account(tmp_path / "tmp")))
    folder_of_account(installation.data_dir)

    installation.run("import", "-", input="user,item,rating\nann,dune,5\nbob,dune,4\nbob,heat,2\n")
    server = installation.serve()
    servers.wait_for(lambda: server.ok("GET", "/predict/ann/heat")["model_version"])
    assert [one["item"] for one in server.ok("GET", "/recommend/ann")["items"]] == ["heat"]
    assert (installation.data_dir / "penchant.db").stat().st_uid == ACCOUNT


def test_a_system_without_file_locks_is_pointed_to_wsl_and_docker(tmp_path):
    script = f"import sys; sys.modules['fcntl'] = None; {MAIN}"
    done = subprocess.run(
        [sys.executable, "-c", script, "status"],
        cwd=tmp_path,
        env=homeless_env(ROOT),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert all(word in done.stderr for word in ("Windows", "WSL", "Docker"))
