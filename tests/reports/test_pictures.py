"""The pictures of densities and scores find the law, wherever it is and whatever its size."""

from itertools import cycle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from target_examples import KINDS, TwoBumps, every_kind

import bspline_nets as bn
from bspline_nets.verify import plots


def drawn(plot, *arguments, **options):
    ax = Figure().subplots()
    plot(ax, *arguments, **options)
    return ax


def mesh_of(ax):
    """The centres (rows, columns, 2) of a picture's cells, and their values."""
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    return (corners[:-1, :-1] + corners[1:, 1:]) / 2, np.asarray(mesh.get_array())


@pytest.mark.thorough
@pytest.mark.parametrize(("kind", "schedule"), list(zip(KINDS, cycle(["flow", "cosine", "edm", "ddpm"]))))
def test_every_density_is_found_without_times(kind, schedule):
    density = every_kind()[kind]
    _, sizes = mesh_of(drawn(plots.score, density, schedule=schedule))
    # Sigma times the score is below 1 near the mass, and grows away from it.
    assert np.isfinite(sizes).all() and np.mean(abs(sizes) < 1) > 0.1 and abs(sizes).max() > 0.5
    ax = drawn(plots.score_error, lambda x, t: density.score(x, t, schedule), density, schedule=schedule)
    assert mesh_of(ax)[1].max() < 1e-9


def test_a_far_and_narrow_law_fills_its_picture():
    centres, values = mesh_of(drawn(plots.density, bn.GaussianMixture([1], [[1e3, -5]], 1e-6)))
    np.testing.assert_allclose(values, stats.norm.pdf(centres, [1e3, -5], 1e-3).prod(axis=-1), rtol=1e-6)
    assert 6e-3 < np.ptp(centres[..., 0]) < 9e-3


def test_a_model_is_drawn_in_its_data_s_units():
    model = every_kind()["model"]
    centres, values = mesh_of(drawn(plots.density, model))
    np.testing.assert_allclose(values.ravel(), model.pdf(centres.reshape(-1, 2)), rtol=1e-6)
    assert centres[..., 1].mean() == pytest.approx(5000, abs=100)


def test_a_subspace_is_drawn_in_its_own_plane():
    centres, values = mesh_of(drawn(plots.density, every_kind()["subspace"]))
    np.testing.assert_allclose(values.ravel(), bn.toy("ring").pdf(centres.reshape(-1, 2)), atol=0.03)


def test_many_dimensions_show_a_marginal_and_count_the_points_outside():
    bumps = TwoBumps(100)
    x = bumps.sample(50, rng=0)
    x[:, 40] = np.where(np.arange(50) < 3, 100, 0)
    ax = drawn(plots.density, bumps, x, coordinates=(40, 7))
    centres, values = mesh_of(ax)
    true = (stats.norm.pdf(centres, -1, 0.5) + stats.norm.pdf(centres, 1, 0.5)).prod(axis=-1) / 4
    assert abs(values - true).sum() < 0.15 * true.sum()
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == ("50 points, 3 outside", "x41", "x8")


def test_a_histogram_holds_only_the_points_share():
    ax = drawn(plots.density, bn.SplineDensity([1, 3], 0), [*np.linspace(-1, 1, 75), *[9] * 25])
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.75)


def test_the_axis_follows_a_law_that_moves_away():
    ax = drawn(plots.score, bn.GaussianMixture([1], [1e3]), schedule="flow")
    centres, values = mesh_of(ax)
    assert "deviations" in ax.get_xlabel()
    np.testing.assert_allclose(values[-1], -centres[-1, :, 0], atol=1e-9)  # at m = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coordinates": (1, 1)}, "two different indices"),
        ({"coordinates": (0, 3)}, "at most 2"),
        ({"points": np.zeros((5, 2))}, r"shape \(n, 3\)"),
        ({"t": 2, "schedule": "flow"}, "outside"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        drawn(plots.density, TwoBumps(3), **options)
