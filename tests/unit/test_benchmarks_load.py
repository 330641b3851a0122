"""The benchmarks run rarely, so a rename in the product could break them unnoticed."""

from benchmarks.rows import ON_REQUEST, ROWS


def test_every_row_can_be_imported():
    assert set(ON_REQUEST) < set(ROWS)
