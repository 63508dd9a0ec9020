import pytest

from penchant.errors import PenchantError
from penchant.trainer.hyperparameters import Hyperparameters


def test_one_fit_needs_a_named_ensemble():
    with pytest.raises(PenchantError, match="algorithm=auto: Input should be 'dwbmf' or 'elfm-degdo'"):
        Hyperparameters().but(algorithm="auto")
