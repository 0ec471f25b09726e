"""Where charts go in an area."""

import pytest
from textual.geometry import Region

from tsmon.ui.widgets.tiling import even, featured

FEATURED = {
    "one chart has it all": (1, (120, 30), [(120, 30)]),
    "too low for two": (5, (60, 11), [(60, 11)]),
    "two in a stack": (5, (60, 12), [(60, 6), (60, 6)]),
    "three in a stack": (5, (60, 28), [(60, 12), (60, 8), (60, 8)]),
    "no more than there are": (2, (60, 30), [(60, 18), (60, 12)]),
    "a fourth if each has room": (5, (60, 45), [(60, 15), *[(60, 10)] * 3]),
    "tall": (5, (84, 28), [(84, 12), (84, 8), (84, 8)]),
    "not quite tall": (5, (100, 32), [(58, 32), (42, 16), (42, 16)]),
    "one beside": (5, (100, 9), [(58, 9), (42, 9)]),
    "two small ones beside": (5, (100, 10), [(58, 10), (42, 5), (42, 5)]),
    "only one to put beside": (2, (100, 20), [(58, 20), (42, 20)]),
    "a wide area is never stacked": (9, (120, 45), [(50, 45), *[(35, 11)] * 6, *[(35, 12)] * 2]),
}


@pytest.mark.parametrize(("count", "size", "sizes"), FEATURED.values(), ids=FEATURED)
def test_the_first_chart_is_the_largest_and_all_fill_the_area(count, size, sizes):
    area = Region(0, 1, *size)
    regions = featured(count, area)
    assert [tuple(region.size) for region in regions] == sizes
    assert Region.from_union(regions) == area


@pytest.mark.parametrize(("height", "rows"), [(7, 1), (15, 1), (16, 2), (32, 2), (33, 3)])
def test_an_even_grid_has_two_rows_once_they_can_be_read_and_more_with_room(height, rows):
    assert len(even(9, Region(0, 0, 60, height))) == rows
