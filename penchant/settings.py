"""Every setting. Each is read from the environment variable PENCHANT_ plus its name in capitals."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from penchant.errors import PenchantError
from penchant.scale import Scale
from penchant.system import usable_processors


def _split_at_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def absolute_folder(folder: Path, setting: str) -> Path:
    try:
        return folder.expanduser().absolute()
    except RuntimeError:
        raise PenchantError(f"{setting}: {folder.parts[0]} has no home folder. Give the full path.") from None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PENCHANT_", env_ignore_empty=True, enable_decoding=False, frozen=True, allow_inf_nan=False
    )

    data_dir: Path = Path("penchant-data")
    database_url: str | None = Field(None, repr=False)
    database_timeout: PositiveFloat = 5.0
    snapshot_url: str | None = None
    rating_scale: Scale | None = None

    api_key: SecretStr | None = None
    cors_origins: Annotated[list[str], BeforeValidator(_split_at_commas)] = []
    log_requests: bool = False

    threads: PositiveInt = Field(default_factory=usable_processors)
    dask_scheduler: str | None = None
    retrain_share: PositiveFloat = 0.01
    retrain_seconds: PositiveFloat = 600.0
    keep_versions: PositiveInt = 5
    keep_days: PositiveFloat = 30.0
    lease_seconds: PositiveFloat = 15.0

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            faults = (f"PENCHANT_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
            raise PenchantError(" ".join(faults)) from None

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return absolute_folder(folder, "PENCHANT_DATA_DIR")

    @field_validator("rating_scale", mode="before")
    @classmethod
    def _parse_scale(cls, value: object) -> object:
        try:
            return Scale.parse(value) if isinstance(value, str) else value
        except PenchantError as error:
            raise PenchantError(f"PENCHANT_RATING_SCALE: {error}") from None
