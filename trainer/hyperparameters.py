"""Every hyperparameter, and the presets."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from penchant.errors import PenchantError
from penchant.interactions import Interactions
from penchant.trainer.options import Algorithm, Preset, TrainingOptions


class Hyperparameters(BaseModel):
    """The settings of one fit. docs/training.md says what each one does."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    algorithm: str = Algorithm.DWBMF.value
    members: int = Field(default=2, ge=1, le=64)
    rank: int = Field(default=30, ge=0, le=254)
    draw: float = Field(default=32, ge=0, le=1000)
    # Gradient descent: all of a paper's member, and the start of a Bayesian one.
    epochs: int = Field(default=10, ge=1, le=10_000)
    step: float = Field(default=0.02, gt=0)
    penalty: float = Field(default=0.03, ge=0)
    # Bayesian members
    bayesian: bool = True
    sweeps: int = Field(default=30, ge=2, le=100_000)
    hints: bool = True
    patience: float = Field(default=20, ge=1, le=1e6)
    # Differential evolution
    population: int = Field(default=8, ge=4, le=1000)
    generations: int = Field(default=3, ge=0, le=1000)
    descent: float = Field(default=0.8, ge=0, le=1)
    scatter: float = Field(default=0.1, gt=0)
    row_penalty: float = Field(default=10, gt=0)
    # Lists
    head: int = Field(default=2500, ge=1, le=30_000)
    links: int = Field(default=200, ge=1, le=5000)
    link_penalty: float = Field(default=300, ge=0.1)
    disliked: float = Field(default=0.75, ge=0, le=1)
    tail: float = Field(default=1, ge=0)
    popularity: float = Field(default=0.03, ge=1e-4, le=100)
    pickiness: float = Field(default=0.7, ge=0, le=10)

    @field_validator("algorithm")
    @classmethod
    def _is_an_ensemble(cls, name: str) -> str:
        if name not in _PAPERS:
            raise PydanticCustomError(
                "algorithm", "Input should be " + " or ".join(f"'{one}'" for one in _PAPERS)
            )
        return name

    def but(self, **changes: object) -> "Hyperparameters":
        try:
            return Hyperparameters.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                known = ", ".join(Hyperparameters.model_fields)
                raise PenchantError(
                    f"{first['loc'][0]} is not a hyperparameter. They are: {known}."
                ) from None
            raise PenchantError(f"{first['loc'][0]}={first['input']}: {first['msg']}.") from None


@dataclass(frozen=True, slots=True)
class DataSize:
    ratings: int
    rows: int  # users and items that have ratings
    seen: int = 0

    @classmethod
    def of(cls, data: Interactions) -> "DataSize":
        ratings = data.ratings
        rows = sum(int(np.count_nonzero(np.bincount(keys))) for keys in (ratings.users, ratings.items))
        return cls(len(ratings), rows, len(data.seen))

    def affordable_sweeps(self, rank: int, hints: bool) -> float:
        """Return how many sweeps take about two seconds of one core.

        It is estimated and never timed, so that a seed gives one model on any machine.
        """
        of_rows = 500 * self.rows
        if hints:
            # Rows with few ratings are cheaper. Only the slow implicit factors gain by more sweeps.
            of_rows = min(of_rows, 100 * self.rows + 40 * self.ratings)
        return 2.2e9 / (math.pow(math.ceil((rank + 2) / 16), 1.3) * (14 * self.ratings + of_rows + 1))

    @property
    def is_costly(self) -> bool:
        """Whether even the least number of sweeps is several times what is affordable."""
        return self.affordable_sweeps(30, hints=False) < 20


_PAPERS: dict[str, dict[str, object]] = {
    Algorithm.DWBMF: {"members": 4, "rank": 45, "draw": 1, "epochs": 80, "step": 0.01, "penalty": 0.1},
    Algorithm.ELFM_DEGDO: {"rank": 20, "epochs": 80, "step": 0.005, "penalty": 0.07, "sweeps": 40}
    | {"population": 24, "generations": 10, "descent": 0, "scatter": 0.6},
}


def hyperparameters_for(
    options: TrainingOptions, size: DataSize, tuned: dict[str, object]
) -> Hyperparameters:
    """Combine the preset, what tuning found, and the user's overrides, in rising precedence."""
    best, picks = options.preset == Preset.BEST, size.ratings + size.seen
    params = Hyperparameters(
        link_penalty=max(0.6 * math.sqrt(picks), 5),
        head=round(min(max(25 * picks ** (1 / 3), 2000), 8000) * (1.6 if best else 1)),
        links=500 if best else 200,
    ).but(**tuned)
    if options.algorithm != Algorithm.AUTO:
        params = params.but(algorithm=options.algorithm)
    params = params.but(**options.overrides)
    if options.preset == Preset.PAPER:
        params = params.but(bayesian=False, **_PAPERS[params.algorithm])
    else:
        params = params.but(**_effort(size, params, best))
    params = params.but(**options.overrides)
    if params.algorithm == Algorithm.ELFM_DEGDO and params.members % 2:
        raise PenchantError("ELFM-DEGDO's members come in pairs: set members to an even number.")
    if params.rank == 0 and not params.bayesian:
        raise PenchantError("A paper's member has no biases, so its rank must be at least 1.")
    return params


def _effort(size: DataSize, params: Hyperparameters, best: bool) -> dict[str, int]:
    """Spend a fixed amount of work on small data, and a fixed number of sweeps on large data."""
    affordable = size.affordable_sweeps(params.rank, params.hints)
    if best and size.is_costly:
        return {"members": 4, "sweeps": 48}
    if best:
        return {"members": 8, "sweeps": round(min(max(affordable * 2, 60), 150))}
    members = 4 if affordable > 240 else 2
    return {"members": members, "sweeps": round(min(max(affordable / members, 24), 100))}
