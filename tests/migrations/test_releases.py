"""An upgrade as an operator makes it: today's `penchant serve` on what a release left behind."""

import json
import shutil
import subprocess

import pytest

from tests.migrations.record_release import DUMP, FOLDER, REPLAYS, answers, exports
from tests.support.servers import wait_for

RELEASES = sorted({path.stem.rpartition("-")[0] for path in FOLDER.glob("*.zip")})


def leaves(value, path=""):
    """Return the plain values inside some JSON, by where they are. A list's length is one of them."""
    if isinstance(value, list):
        value = dict(enumerate(value), length=len(value))
    if not isinstance(value, dict):
        return {path: value}
    return {at: leaf for name, part in value.items() for at, leaf in leaves(part, f"{path} {name}").items()}


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_installation_gives_the_same_answers_and_goes_on(
    release, database_url, installation, request
):
    database = "postgresql" if database_url else "sqlite"
    shutil.unpack_archive(FOLDER / f"{release}-{database}.zip", installation.data_dir)
    recorded = json.loads((installation.data_dir / "observed.json").read_text())
    if database_url:
        psql = [request.getfixturevalue("postgres").binaries / "psql", "--set=ON_ERROR_STOP=1", database_url]
        subprocess.run([*psql, "--quiet", "--file", installation.data_dir / DUMP], check=True)
        installation.settings["database_url"] = database_url

    server = installation.serve("--no-trainer")
    then, now = leaves(recorded["answers"]), leaves(answers(server, recorded["key"]))
    # Answers may gain fields, and another processor rounds differently.
    assert {place: now.get(place) for place in then} == pytest.approx(then, abs=2e-3)
    assert exports(installation) == recorded["exports"]
    assert server.ok("POST", "/ratings", REPLAYS) == {"accepted": 0, "ignored": len(REPLAYS)}

    server.ok("POST", "/admin/models/2/activate")
    wait_for(lambda: server.ok("GET", "/predict/ann/sf-2")["model_version"] == 2)
    server.ok("POST", "/admin/release")
    installation.run("train")
    wait_for(lambda: server.ok("GET", "/predict/ann/sf-2")["model_version"] == 3)
