"""What a caller may ask of a training. The command line imports this, so it imports nothing heavy."""

from dataclasses import dataclass, field
from enum import StrEnum

from penchant.errors import PenchantError


class Algorithm(StrEnum):
    AUTO = "auto"
    DWBMF = "dwbmf"
    ELFM_DEGDO = "elfm-degdo"


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"
    BEST = "best"


class Split(StrEnum):
    AUTO = "auto"
    RANDOM = "random"
    K_FOLD = "k-fold"
    TIME = "time"


@dataclass(frozen=True, slots=True)
class TrainingOptions:
    """What a user chose. Everything that it leaves open follows the data."""

    algorithm: str = Algorithm.AUTO
    preset: str = Preset.DEFAULT
    overrides: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, known in (("algorithm", Algorithm), ("preset", Preset)):
            if (value := getattr(self, name)) not in list(known):
                raise PenchantError(f"There is no {name} {value!r}. Choose among {', '.join(known)}.")


@dataclass(frozen=True, slots=True)
class TrainingRequest:
    options: TrainingOptions | None = None  # None keeps the active version's
    seed: int = 0
    search: bool = False  # search for settings, and for longer, even if the last ones still hold
