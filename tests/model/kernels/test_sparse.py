import numpy as np
import pytest
from scipy.sparse import csr_array

from penchant.model.kernels.sparse import group


@pytest.mark.parametrize("in_order", [True, False])
def test_entries_are_grouped_as_scipy_groups_them(in_order):
    random = np.random.default_rng(0)
    dense = random.random((30, 40), np.float32) * (random.random((30, 40)) < 0.05)
    matrix = csr_array(dense)
    entries = (matrix if in_order else matrix.tocsc()).tocoo()

    rows = group(entries.row, 30, entries.col, entries.data, 2 * entries.data)

    for ours, theirs in zip(rows, (matrix.indptr, matrix.indices, matrix.data, 2 * matrix.data), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(rows.row_numbers(), np.nonzero(dense)[0])
    assert [rows.columns_of(row).tolist() for row in range(30)] == [
        row.nonzero()[0].tolist() for row in dense
    ]
