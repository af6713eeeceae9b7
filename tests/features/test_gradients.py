import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.features.images import block_vector, cell_histograms

feature = pytest.importorskip("skimage.feature")


@given(st.integers(0, 10**6), st.integers(1, 64), st.integers(2, 9), st.integers(0, 20), st.sampled_from([1, 3, 256]))
def test_the_vector_is_scikit_images(seed, orientations, cell, more, levels):
    """With few grey levels, many gradients lie exactly between two orientations."""
    square = np.random.default_rng(seed).integers(0, levels, (2 * cell + more,) * 2, dtype=np.uint8)
    expected = feature.hog(square, orientations, (cell, cell), cells_per_block=(2, 2))
    np.testing.assert_allclose(block_vector(cell_histograms(square, cell, orientations)), expected, atol=1e-6)
