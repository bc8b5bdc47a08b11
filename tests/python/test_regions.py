"""Curved boundaries and sharp interfaces."""

import numpy as np
import pytest

import volx

BOX = [-0.5, -0.5], [0.5, 0.5]
DISC = "hypot(x, y) < 0.3"
POINTS = np.array([[0, 0], [0.1, -0.2], [0.3 - 1e-10, 0]])


def wave(points):
    return np.sin(9 * points[:, 0]) * np.cos(7 * points[:, 1])


def test_functions_are_called_in_the_region_alone():
    def source(points):
        assert (np.hypot(*points.T) <= 0.3).all()
        return 130 * wave(points)

    solution = volx.solve(source, *BOX, inside=DISC, dirichlet=wave, tolerance=1e-9, volume=False)
    assert np.allclose(solution.at(POINTS), wave(POINTS), rtol=0, atol=1e-8)
    assert np.isnan(solution.at([0.31, 0]))
    assert np.allclose(solution.boundary.potential, wave(solution.boundary.points), rtol=0, atol=1e-14)


def test_a_result_has_its_boundary_and_opens_again(tmp_path):
    solution = volx.solve("4", *BOX, inside=DISC, dirichlet=0, tolerance=1e-8)
    boundary = solution.boundary
    assert np.allclose(boundary.normals, boundary.points / 0.3) and not boundary.piece.any()
    assert np.allclose([boundary.flux[0], boundary.weights @ boundary.normal_derivative], -0.36 * np.pi, rtol=1e-7)
    assert (np.isnan(solution.values()) == (np.hypot(*solution.nodes.T) > 0.3)).all()
    assert np.isclose(volx.plot.slice(solution, pixels=41).get_clim()[1], 0.09)
    solution.save(tmp_path / "disc.h5")
    again = volx.load(tmp_path / "disc.h5", volume=False)
    assert np.allclose(again.at(POINTS), 0.09 - (POINTS**2).sum(1), rtol=0, atol=1e-8)
    with pytest.raises(volx.InputError, match="boundary needs"):
        volx.solve("4", *BOX, tolerance=1e-2).boundary  # noqa: B018


def test_a_medium_may_have_sharp_interfaces():
    water = volx.Medium(*BOX, permittivity=f"80 - 79*({DISC})", tolerance=1e-8)
    energy = water.solve({"points": [[0.1, 0, 1]]}).info["medium"]["reaction-field-energy"]
    # The charge's image in the circle, and one at the centre.
    exact = (79 / 81 * np.log(1 - 0.01 / 0.09) + 79 / 80 * np.log(0.3)) / (4 * np.pi)
    assert abs(energy / exact - 1) < 1e-7


def test_many_points_on_the_jump_of_a_source_are_served_by_layers(caplog):
    solution = volx.solve(DISC, *BOX, tolerance=1e-9, fields="gradient", volume=False)
    angles = np.linspace(0, 6, 200)
    rim = 0.3 * np.column_stack([np.cos(angles), np.sin(angles)])
    with caplog.at_level("INFO", "volx"):
        for points in (rim, rim[::-1] * (1 - 1e-6), rim / 2):
            assert np.allclose(solution.at(points), -points / 2, rtol=0, atol=1.5e-9)
    assert caplog.text.count("from layers") == 1
