import re
from pathlib import Path

import pytest

from penchant.errors import PenchantError
from penchant.ids import check_id
from penchant.scale import Scale
from penchant.settings import Settings
from penchant.system import usable_processors


def test_settings_come_from_the_environment(monkeypatch):
    given = {"RATING_SCALE": "-10..10", "CORS_ORIGINS": "https://a.test, https://b.test", "DATABASE_URL": ""}
    for name, value in given.items():
        monkeypatch.setenv(f"PENCHANT_{name}", value)
    settings = Settings()
    assert settings.rating_scale == Scale(-10, 10)
    assert settings.cors_origins == ["https://a.test", "https://b.test"]
    assert settings.database_url is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("THREADS", "0"),
        ("KEEP_DAYS", "inf"),
        ("DATA_DIR", "~no-such-account/data"),
        *(("RATING_SCALE", text) for text in ["5", "5..1", "1-5", "0...5", "nan..5", "1..inf"]),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"PENCHANT_{name}", value)
    with pytest.raises(PenchantError, match=f"PENCHANT_{name}"):
        Settings()


def test_the_manual_lists_exactly_the_settings():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    listed = re.findall(r"^\| `PENCHANT_(\w+)`", page, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000\n"},
        {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"},
    ],
)
def test_threads_respect_a_containers_quota(tmp_path, monkeypatch, files):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_processors(tmp_path) == 8
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_processors(tmp_path) == 1


@pytest.mark.parametrize("value", ["", "x" * 257, "a\0", "a\n", "\x85", "\ud800", True, 7.0, None])
def test_what_is_not_an_id(value):
    with pytest.raises(ValueError, match="an id must"):
        check_id(value)


def test_ids_are_kept_as_they_are():
    assert [check_id(value) for value in (7, "007", " é ")] == ["7", "007", " é "]
