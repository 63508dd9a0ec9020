import numpy as np

from penchant.model.kernels.vectors import aligned_zeros, dot


def test_a_dot_product_keeps_a_nan():
    row = aligned_zeros(32)
    row[20] = np.nan
    assert np.isnan(dot(row, 0, row, 0, 32))


def test_rows_start_on_a_cache_line():
    assert all(aligned_zeros(rows, 16).ctypes.data % 64 == 0 for rows in range(1, 20))
