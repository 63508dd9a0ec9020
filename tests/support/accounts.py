"""An account that has no home, and may not write the install."""

import os
import shutil
import subprocess
import sys

IS_ROOT = os.geteuid() == 0
# Under root this is a number with no name and no home, as with `docker run --user`.
ACCOUNT = 54321 if IS_ROOT else os.geteuid()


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
