import math

from hypothesis import given
from hypothesis import strategies as st

from seuil.core.rounding import round_significant


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_rounding_up_and_down_gives_close_round_bounds(value):
    down, up = round_significant(value, "down"), round_significant(value, "up")
    assert down <= value <= up
    assert up - down <= abs(value) / 99
    assert round_significant(value) in (down, up)
    for bound in down, up:
        assert float(f"{bound:.2e}") == bound == round_significant(bound, "up")


def test_nan_and_infinity_are_kept():
    assert math.isnan(round_significant(math.nan))
    assert round_significant(-math.inf, "up") == -math.inf
