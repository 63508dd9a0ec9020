import re
from pathlib import Path

import pytest

from penchant.errors import PenchantError
from penchant.scale import Scale
from penchant.settings import Settings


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
