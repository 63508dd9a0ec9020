import numpy as np

from penchant.model.terms import holders, likeness_in_words, remove_items
from tests.support.models import terms_of

HAS = np.random.default_rng(0).random((30, 12)) < np.linspace(0.05, 0.5, 12)
HAS[0], HAS[1:, 0], HAS[1, 0] = False, False, True


def test_likeness_follows_its_formula():
    terms, described = terms_of(map(np.flatnonzero, HAS)), np.flatnonzero(HAS.any(axis=1))
    has = HAS[described]
    masses, counts = has * (1 + np.log(len(has) / has.sum(axis=0))) ** 2, has.sum(axis=1)
    expected = np.sqrt(counts[:, None] / counts) * (masses @ has.T) / masses.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        [[likeness_in_words(terms, a, b) for b in described] for a in described], expected, rtol=1e-5
    )
    assert [likeness_in_words(terms, *pair) for pair in ((0, 1), (1, 0), (1, 30), (-1, 1))] == [0] * 4


def test_removed_items_leave_their_terms():
    terms, removed = terms_of(map(np.flatnonzero, HAS)), np.arange(0, 30, 2, dtype=np.int32) + 1
    left = HAS.copy()
    left[removed] = False
    assert sorted(remove_items(terms, removed)) == np.flatnonzero(~left.any(axis=0)).tolist() != []
    for term, column in enumerate(left.T):
        assert sorted(terms.postings[slice(*holders(terms, term))]) == np.flatnonzero(column).tolist()
