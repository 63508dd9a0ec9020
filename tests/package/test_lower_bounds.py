"""The oldest libraries that pyproject.toml allows, all at once."""

import subprocess
import sys

from tests.support.repository import EXTRAS, ROOT, declared, development_tools, pinned

UNUSED_TOOLS = {"import-linter", "openapi-generator-cli", "playwright", "ruff", "schemathesis"}
# Between them, these use every library. Each is found wherever it is in tests/, and `make test` checks that.
TESTS = [
    "files",
    "library",
    "recommender",
    "store",
    "test_bad_requests.py",
    "test_connection.py",
    "test_dask.py",
    "test_end_to_end.py",
    "test_kernel_cache.py",
    "test_monitoring.py",
    "test_private_names.py",
    "test_releases.py",
    "test_routing.py",
    "test_storage.py",
]


def places_of(name):
    return sorted((ROOT / "tests").rglob(name))


def test_the_lower_bounds_work_together(tmp_path):
    oldest = {
        name: bound.version
        for name, bounds in declared().items()
        for bound in bounds
        if bound.operator == ">="
    }
    versions = oldest | {name: pinned()[name] for name in development_tools() - UNUSED_TOOLS}
    # pip finds the newest pandas that takes the oldest NumPy.
    del versions["pandas"]
    wanted = [f"{ROOT}[{','.join(EXTRAS)}]", "pandas", *map("==".join, versions.items())]
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--editable", *wanted], check=True)
    subprocess.run([python, "-m", "penchant.trainer.warm_up"], cwd=ROOT, check=True)
    tests = [place for name in TESTS for place in places_of(name)]
    subprocess.run([python, "-m", "pytest", "-n", "2", "--dist", "worksteal", *tests], cwd=ROOT, check=True)
