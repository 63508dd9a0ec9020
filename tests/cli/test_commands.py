import io
import re

import pytest
from typer.testing import CliRunner

from penchant.cli.main import app
from penchant.errors import PenchantError
from penchant.progress import progress_bar
from penchant.store import api_keys
from penchant.trainer.background.job import train_once
from tests.support.stored import dump, write_planted


@pytest.fixture
def penchant(settings):
    env = {"PENCHANT_DATA_DIR": str(settings.data_dir), "PENCHANT_DATABASE_URL": settings.database_url}

    def run(*arguments, **more):
        result = CliRunner().invoke(app, arguments, env=env | more, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_status_and_versions_follow_a_rollback(penchant, store, settings):
    assert "no version yet" in penchant("status")
    assert "no version yet" in penchant("models", "list")
    write_planted(store)
    for _ in range(2):
        train_once(store, settings)
    penchant("models", "activate", "1")
    _, second, first = penchant("models", "list").splitlines()
    assert re.match(r"1 .* 400 +dwbmf +\d\.\d{4} .* active, pinned$", first)
    assert "active" not in second
    status = penchant("status")
    assert "400 ratings on the scale 1..5, 0 seen events, 40 users, 30 items" in status
    assert re.search(r"Active +version 1,.*\nPinned", status)
    assert "Released" in penchant("models", "release")
    assert "No version is pinned" in penchant("models", "release")
    assert "No trainer is running" in penchant("models", "retrain")
    assert "a training is requested" in penchant("status")


def test_a_key_is_shown_once_and_stored_as_a_hash(penchant, store):
    secret = penchant("keys", "create", "shop", "--right", "write").strip()
    assert api_keys.rights(store) == {api_keys.digest(secret.encode()): api_keys.Right.write}
    assert re.search(r"shop +write", penchant("keys", "list"))
    assert secret not in dump(store) + penchant("keys", "list")
    for arguments, cause in [
        (["create", "shop"], "already"),
        (["create", "\x1b[2J"], "control"),
        (["revoke", "x"], "no key"),
    ]:
        with pytest.raises(PenchantError, match=cause):
            penchant("keys", *arguments)
    penchant("keys", "revoke", "shop")
    assert api_keys.rights(store) == {}


def test_the_scale_changes_although_the_setting_already_names_the_new_one(penchant, store):
    write_planted(store)
    assert penchant("scale") == "The scale is 1..5.\n"
    assert penchant("scale", "-10..10", PENCHANT_RATING_SCALE="-10..10") == "The scale is -10..10.\n"


@pytest.mark.parametrize("database_url", [None])
def test_a_backup_of_nothing_is_refused(penchant, tmp_path):
    with pytest.raises(PenchantError, match="PENCHANT_DATA_DIR"):
        penchant("backup", str(tmp_path / "backup.db"))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as report:
        report("Reading [bold]", 0, 0)
        report("Fitting", 1, 2)
    assert bool(screen.getvalue()) == ("Reading [bold]" in screen.getvalue()) == is_terminal
