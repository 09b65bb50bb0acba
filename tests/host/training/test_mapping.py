import numpy as np
import pytest
from scipy import linalg

from ommatid_node.words.mapping import MOST_PHOTOS, learn_map, mapped_counts, separate_greys


def made_up(rng, objects, views, values):
    noise = rng.normal(size=(values, values)) * np.geomspace(1, 0.05, values)[:, None]
    return [
        rng.normal(size=values) + rng.normal(size=(views, values)) @ noise for _ in range(objects)
    ]


def test_the_map_whitens_and_keeps_nearly_as_much_as_exact_eigenvectors():
    objects = made_up(np.random.default_rng(0), 9, 80, 300)
    mean, matrix = learn_map(objects, [300], 8, variance_floor=1e6)  # so that all scales are equal
    total = np.cov(np.concatenate(objects).T, bias=True)
    within = np.mean([np.cov(views.T, bias=True) for views in objects], axis=0)
    within += (1 + 300 / 720) * np.trace(within) / 300 * np.eye(300)
    spreads = linalg.eigh(total, within, eigvals_only=True)[::-1][:8]
    assert np.allclose(mean, np.concatenate(objects).mean(0), atol=1e-4)
    assert np.allclose(matrix @ within @ matrix.T, np.eye(8), atol=0.01)
    kept = matrix @ total @ matrix.T
    assert np.allclose(kept, np.diag(np.sort(kept.diagonal())[::-1]), atol=1e-3)
    assert (kept.diagonal() > 0.95 * spreads).all()


def test_a_parts_unit_does_not_matter():
    objects, units = made_up(np.random.default_rng(1), 9, 20, 60), np.repeat([1, 1000], [20, 40])
    plain = learn_map(objects, [20, 40], 5)[1]
    scaled = learn_map([views * units for views in objects], [20, 40], 5)[1]
    assert np.allclose(abs(plain), abs(scaled * units), atol=1e-3 * abs(plain).max())


def test_objects_of_one_view_or_none_give_a_finite_map():
    objects = [*made_up(np.random.default_rng(2), 3, 1, 50), np.empty((0, 50))]
    assert np.isfinite(learn_map(objects, [50], 20)[1]).all()


@pytest.mark.parametrize("counts", [[], [3, 0, 900], [50_000], [5, 9000, 9000], [10] * 5000])
def test_the_photos_for_a_map_are_bounded_and_shared_fairly(counts):
    chosen = mapped_counts(counts)
    assert all(taken <= count for taken, count in zip(chosen, counts, strict=True))
    if sum(counts) <= MOST_PHOTOS:
        assert chosen == counts
    else:
        assert MOST_PHOTOS - 4 <= sum(chosen) <= MOST_PHOTOS
        assert len({n for n, count in zip(chosen, counts, strict=True) if 0 < n < count}) == 1


def test_grey_copies_are_an_object_of_their_own_and_blank_views_are_dropped():
    photos = [np.array([[1], [0], [3]]), np.array([[4], [5], [6]])]
    groups = separate_greys([photos, []], grey_copies=1)
    assert [views.ravel().tolist() for views in groups] == [[1, 4, 5], [3, 6]]
