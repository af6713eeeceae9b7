import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.models.search import distances
from bench.models.search.distances import byte_dots, byte_gaps, byte_squares, pack


@pytest.mark.parametrize(
    "numkong", dict.fromkeys([distances.numkong, None]), ids=lambda module: "numkong" if module else "floats"
)
@given(st.integers(0, 10**6), st.sampled_from([1, 511, 512, 513, 4100, 70_001]), st.sampled_from([0, 0.999, 1]))
def test_products_are_exact_even_of_black_and_white(numkong, seed, width, share):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 256, (4, width), dtype=np.uint8)
    rows = np.where(random.random(rows.shape) < share, np.uint8([[255], [255], [0], [255]]), rows)
    whole = rows.astype(np.int64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distances, "numkong", numkong)
        assert byte_dots(rows, pack(rows[1:])).tolist() == (whole @ whole[1:].T).tolist()
        assert byte_squares(rows).tolist() == (whole**2).sum(axis=1).tolist()
        gaps = ((whole[:2] - whole[2:]) ** 2).sum(axis=1).tolist()
        assert np.asarray(byte_gaps(rows[:2], rows[2:])).tolist() == gaps
        assert float(byte_gaps(rows[0], rows[2])) == gaps[0]
