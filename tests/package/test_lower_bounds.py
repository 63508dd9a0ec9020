"""The oldest libraries that pyproject.toml allows, all at once."""

import subprocess
import sys

from tests.support.repository import EXTRAS, ROOT, declared, pinned

TOOLS = ["httpx", "hypothesis", "openpyxl", "psutil", "pytest", "pytest-timeout", "pytest-xdist", "scipy"]
# Between them, these use every library.
TESTS = [
    "tests/service/test_bad_requests.py",
    "tests/service/test_connection.py",
    "tests/service/test_end_to_end.py",
    "tests/test_kernel_cache.py",
    "tests/files",
    "tests/snapshots/test_storage.py",
    "tests/service/test_monitoring.py",
    "tests/store",
    "tests/trainer/test_dask.py",
]


def test_the_lower_bounds_work_together(tmp_path):
    oldest = {
        name: bound.version
        for name, bounds in declared().items()
        for bound in bounds
        if bound.operator == ">="
    }
    versions = oldest | {name: pinned()[name] for name in TOOLS}
    wanted = [f"{ROOT}[{','.join(EXTRAS)}]", *map("==".join, versions.items())]
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--editable", *wanted], check=True)
    subprocess.run([python, "-m", "penchant.trainer.warm_up"], cwd=ROOT, check=True)
    subprocess.run([python, "-m", "pytest", "-n", "2", "--dist", "worksteal", *TESTS], cwd=ROOT, check=True)
