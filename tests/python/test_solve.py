import logging
import signal
import threading

import numpy as np
import pytest
from exact import CHARGE, POINTS, SQUARE, assert_within, bump, charge, slope
from scipy import special

import volx

GRID = volx.Grid((180, 200), *SQUARE)
SAMPLES = charge(GRID.points).reshape(GRID.shape)


@pytest.mark.parametrize(
    "source", [CHARGE, charge, SAMPLES, np.asfortranarray(SAMPLES.astype(">f8")), {"expression": CHARGE}]
)
def test_each_form_of_source_gives_the_fields(source):
    solution = volx.solve(source, *SQUARE, fields=["potential", "gradient"])
    assert_within(solution.at(POINTS), bump(POINTS), 1e-6)
    assert_within(solution.at(POINTS[1], "gradient"), slope(POINTS[1]), 1e-5)
    assert_within(solution.values("source"), charge(solution.nodes), 1e-4)
    assert_within(solution.weights @ solution.values(), np.pi / 160, 1e-5)
    assert solution.at(np.zeros((0, 2))).shape == (0,) and solution.info["ranks"][0]["device-type"] == "host"


def test_files_axes_and_values_on_a_tree_are_sources(tmp_path):
    np.save(tmp_path / "a $b.npy", SAMPLES.T)
    assert_within(volx.solve(tmp_path / "a $b.npy", *SQUARE, axes="zyx").at(POINTS), bump(POINTS), 1e-6)
    first = volx.solve(CHARGE, *SQUARE)
    again = volx.solve({"values": 1j * charge(first.nodes), "tree": first.tree})
    assert_within(again.at(POINTS), 1j * bump(POINTS), 1e-6)


def test_a_vector_function_in_a_periodic_box():
    def force(points):
        return np.c_[np.sin(2 * np.pi * points[:, 1]), np.zeros(len(points))]

    flow = volx.solve(
        force, *SQUARE, kernel="stokes", viscosity=2, boundary="periodic", fields=["velocity", "gradient"]
    )
    assert_within(flow.at(POINTS), force(POINTS) / (8 * np.pi**2), 1e-5)
    assert flow.values("gradient").shape == (len(flow.nodes), 2, 2)


def test_scattering_takes_functions_and_keeps_the_optical_theorem():
    def lens(points):
        return 1.5 * bump(points)

    incident = ["exp(20*i*x)", lambda points: np.exp(20j * points[:, 0])]
    waves = volx.solve(lens, *SQUARE, kernel="helmholtz", wavenumber=20, incident=incident, directions=64)
    total = waves.at(POINTS)
    assert_within(total[:, 1], total[:, 0], 1e-5)
    assert_within(total - waves.at(POINTS, "scattered"), np.exp(20j * POINTS[:, [0, 0]]), 1e-12)
    directions, pattern = waves.far_field()
    lost = -np.sqrt(8 * np.pi / 20) * (np.exp(0.25j * np.pi) * pattern[0]).real
    assert directions.shape == (64, 2)
    assert_within(2 * np.pi * (np.abs(pattern) ** 2).mean(axis=0), lost, 1e-4)


def test_a_charge_in_3d():
    solution = volx.solve(bump, [-0.5] * 3, [0.5] * 3, tolerance=1e-5, scale=4 * np.pi * (160 / np.pi) ** 1.5)
    radii = np.array([0.01, 0.2, 7])
    assert_within(solution.at(radii[:, None] * [0.6, 0, 0.8]), special.erf(160**0.5 * radii) / radii, 1e-5)


@pytest.mark.parametrize(
    ("source", "options", "kind", "words"),
    [
        (CHARGE, {"tolerence": 1e-3}, volx.InputError, "did you mean `tolerance`"),
        (CHARGE, {"tolerance": float("nan")}, volx.InputError, "finite"),
        (CHARGE, {"kernel": "yukawa"}, volx.InputError, "needs `lambda`"),
        (CHARGE, {"kernel": {"scale": 2}, "scale": 3}, volx.InputError, "twice"),
        (CHARGE, {"device": "no such platform"}, volx.InputError, "no such platform"),
        (CHARGE, {"comm": 0}, volx.InputError, "mpi4py"),
        (CHARGE, {"sampling": "cell"}, volx.InputError, "does not apply"),
        (None, {}, volx.InputError, "give one source"),
        (np.ones(5), {}, volx.InputError, "shape"),
        (np.ones((0, 4)), {}, volx.InputError, "no values"),
        (np.ma.masked_less(SAMPLES, 0), {}, volx.InputError, "masked"),
        (np.where(SAMPLES > 0, np.inf, 0), {}, volx.InputError, "finite"),
        (lambda points: points.T, {}, volx.InputError, "shape"),
        (lambda points: np.full(len(points), np.nan), {}, volx.InputError, "finite"),
        (lambda points: 0 * points[:, 0], {}, volx.InputError, "min_level"),
        (
            lambda points: np.emath.sqrt(np.full(len(points), 20 - len(points))),
            {},
            volx.InputError,
            "complex ones later",
        ),
        (lambda points: {}["absent"], {}, KeyError, "absent"),
        (charge, {"order": 4, "max_level": 1}, volx.Refused, "max-level"),
    ],
)
def test_bad_input_raises_its_own_exception(source, options, kind, words):
    with pytest.raises(kind, match=words):
        volx.solve(source, *SQUARE, **options)


def test_bad_requests_to_a_solution_leave_it_usable():
    solution = volx.solve(CHARGE, *SQUARE, tolerance=1e-3)
    for points, field, words in [
        (POINTS, "gradient", "fields"),
        (POINTS.T, None, "shape"),
        ([[0, np.nan]], None, "finite"),
    ]:
        with pytest.raises(volx.InputError, match=words):
            solution.at(points, field)
    assert_within(solution.at(POINTS), bump(POINTS), 1e-3)


def test_notes_go_to_logging(caplog):
    with caplog.at_level(logging.INFO, "volx"):
        volx.solve("1", *SQUARE, tolerance=1e-2)
    assert any("cut off" in record.message and record.name.startswith("volx") for record in caplog.records)


def test_other_threads_run_and_ctrl_c_stops_a_long_solve():
    # A shell's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread needs the GIL. Left alone, this solve would take seconds.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        volx.solve(
            "9*exp(-30*(x^2 + y^2))", *SQUARE, kernel="helmholtz", wavenumber=150, incident="exp(150*i*x)", restart=3
        )
    assert_within(volx.solve(CHARGE, *SQUARE).at(POINTS), bump(POINTS), 1e-6)
