from math import inf, nan

import numpy as np

from gazed.samples import is_seen


def test_an_eye_is_seen_where_it_is_a_number_and_the_tracker_is_sure_enough():
    rows = [(1, 2, 0.6), (1, 2, 0.59), (1, 2, nan), (nan, 2, 1), (1, -inf, 1), (1e300, 2, 1)]
    expected = [True, False, False, False, False, False]
    assert [is_seen(*row, 0.6) for row in rows] == expected
    assert is_seen(*np.transpose(rows), 0.6).tolist() == expected
