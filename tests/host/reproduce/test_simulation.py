import csv

import numpy as np
import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.reproduce import baselines, simulation, transition


@pytest.mark.parametrize(
    "method",
    [
        baselines.matching_pursuit,
        baselines.orthogonal_matching_pursuit,
        baselines.multiple_measurement_vectors,
    ],
)
def test_baselines_solve_an_easy_problem(method):
    rng = np.random.default_rng(0)
    matrix, views = rng.normal(size=(80, 200)), np.zeros((3, 200))
    views[:, [3, 50, 199]] = rng.uniform(0.5, 1, (3, 3))
    np.testing.assert_allclose(method(matrix, views @ matrix.T), views, atol=2e-3)


def test_views_have_the_stated_sparsity():
    support = simulation.draw_views(np.random.default_rng(0), 40, 20) > 0
    assert list(support.sum(axis=1)) == [60] * 3
    assert support.all(axis=0).sum() == 40


def test_theory_matches_known_points_of_the_limit():
    assert np.interp(0.5, *transition.theory(signed=False)) == pytest.approx(0.558, abs=0.003)
    assert np.interp(0.5, *transition.theory(signed=True)) == pytest.approx(0.386, abs=0.003)


def test_the_command_writes_its_tables_and_figure(tmp_path):
    result = CliRunner().invoke(app, ["reproduce", "--out", str(tmp_path), "--trials", "2"])
    assert result.exit_code == 0, result.output
    assert result.stdout == (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "[56.14]" in result.stdout
    with (tmp_path / "simulation.csv").open(encoding="utf-8") as file:
        exact = [row for row in csv.DictReader(file) if row["measure"] == "exact"]
    assert [row["ours"] for row in exact if row["method"] == "SIM"] == ["1.0"] * 3
    assert {row["method"] for row in exact} == {"MP", "OMP", "PFP", "MMV", "SIM"}
    assert (tmp_path / "phase-transition.png").read_bytes().startswith(b"\x89PNG")
