import pandas as pd
import pytest

from penchant import Recommender
from tests.support.scenario import GENRES, two_camps


@pytest.fixture(scope="session")
def ratings():
    return pd.DataFrame(two_camps(), columns=["user", "item", "rating"])


@pytest.fixture(scope="session")
def fitted(ratings):
    """For tests that leave it as it is."""
    catalogue = [{"item": item, "categories": [genre]} for genre, items in GENRES.items() for item in items]
    return Recommender.fit(ratings, pd.DataFrame(catalogue), progress=False)
