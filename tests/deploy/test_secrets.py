"""The script behind `make up`. Compose reads .env much as python-dotenv does."""

import subprocess
from pathlib import Path

import pytest
from dotenv import dotenv_values

SCRIPT = Path(__file__).parents[2] / "deploy/write-secrets"
NAMES = {"PENCHANT_API_KEY", "POSTGRES_PASSWORD", "S3_SECRET_KEY"}


def write_secrets(folder, before=None):
    if before is not None:
        (folder / ".env").write_bytes(before.encode())
    done = subprocess.run([SCRIPT], cwd=folder, check=True, capture_output=True, text=True)
    values = dotenv_values(folder / ".env")
    assert not any(values[name] in done.stdout + done.stderr for name in NAMES)
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    return values


def test_secrets_are_random_and_written_once(tmp_path_factory):
    here, there = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("there")
    first, other = write_secrets(here), write_secrets(there)
    assert first.keys() == NAMES
    assert len({*first.values(), *other.values()}) == 6
    assert {len(secret) for secret in first.values()} == {48}
    assert write_secrets(here) == first


@pytest.mark.parametrize(
    "line", ["POSTGRES_PASSWORD=mine", "export POSTGRES_PASSWORD='mine'\n", ' POSTGRES_PASSWORD = "mine"\r\n']
)
def test_what_the_file_says_stays(tmp_path, line):
    values = write_secrets(tmp_path, f"API_WORKERS=4\n{line}")
    assert values.keys() == NAMES | {"API_WORKERS"}
    assert (values["POSTGRES_PASSWORD"], values["API_WORKERS"]) == ("mine", "4")


@pytest.mark.parametrize(
    "line",
    ["POSTGRES_PASSWORD=\r\n", 'POSTGRES_PASSWORD=""', "# POSTGRES_PASSWORD=old", "MY_POSTGRES_PASSWORD=x"],
)
def test_a_secret_without_a_value_gets_one(tmp_path, line):
    assert len(write_secrets(tmp_path, line)["POSTGRES_PASSWORD"]) == 48
