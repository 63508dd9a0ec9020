"""The README's and the tutorial's commands, word for word, in a clean clone. They need port 8000."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.support.servers import wait_for


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


@contextmanager
def shell(script, folder):
    """Run a script in the background. Yield it and a reader of its output, and leave nothing running."""
    path = folder.parent / "output"
    with path.open("w") as output:
        process = subprocess.Popen(
            ["bash", "-ec", script], cwd=folder, stdout=output, stderr=output, process_group=0
        )
    try:
        yield process, path.read_text
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(path.read_text())


@pytest.fixture(scope="module")
def clone(make_clone):
    folder = make_clone()
    subprocess.run(["make", ".venv/installed"], cwd=folder, check=True)
    return folder


def test_the_readme(clone):
    start, requests = blocks(clone / "README.md")
    with shell(start.splitlines()[0], clone) as (process, output):
        wait_for(lambda: "Penchant is ready" in output() or process.poll() is not None)
        listed, rated, predicted = (
            json.loads(subprocess.check_output(["bash", "-c", line])) for line in requests.splitlines()
        )
    assert len(listed["items"]) == 3
    assert rated["accepted"] == 1
    assert listed["source"] == predicted["source"] == "personal"


def test_the_tutorial(clone):
    with shell("".join(blocks(clone / "docs/tutorial.md")), clone) as (process, output):
        assert process.wait() == 0
    before, after = (json.loads(line)["items"] for line in output().splitlines() if '"items":' in line)
    assert [one["title"] for one in before] == ["Solaris"]
    assert after == []
