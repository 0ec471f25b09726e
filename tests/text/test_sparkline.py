import math

import numpy as np
import pytest

from tsmon.text.sparkline import sparkline


@pytest.mark.parametrize(
    ("values", "width", "bars"),
    [
        ([1], 4, ""),
        ([7, 7], 4, "▁▁"),
        ([15, 12, math.nan, 10], 9, "▆▃×▁"),
        ([math.nan, math.inf], 4, "××"),
        ([1, 99, 1, 2, 2, -99, 6, 6, 6], 3, "▁▂▆"),
        ([1e308, -1e308], 2, "▆▁"),
    ],
)
def test_each_bar_is_the_median_of_its_values(values, width, bars):
    assert sparkline(np.array(values, dtype=float), width) == bars
