"""Rerunning the paper."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def reproduce(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For CSV files and figures.")] = Path(
        "reproduction"
    ),
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="COIL-100, to run the recognition experiments too."),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, max=2000, help="Simulated trials for each column of the table.")
    ] = 100,
    seed: Annotated[int, typer.Option(min=0, help="For the simulations.")] = 0,
) -> None:
    """Rerun the paper's simulations, and with --images its experiments."""
    from ommatid_host.reproduce import simulation, transition

    out.mkdir(parents=True, exist_ok=True)
    experiments_report = []
    if images:
        from ommatid_host.reproduce import experiments

        # First, so that a wrong folder is reported at once.
        tables = experiments.run(images, out)
        figures = "![Experiment I](experiment-1.png)\n![Experiment II](experiment-2.png)"
        experiments_report = ["## The recognition experiments", tables, figures]
    sections = [simulation.run(out, trials, seed), transition.run(out, -(-trials // 10), seed)]
    report = "\n\n".join(sections + experiments_report) + "\n"
    (out / "report.md").write_text(report, encoding="utf-8")
    print(report, end="")
    print(f"Wrote report.md, CSV files and figures to {out}", file=sys.stderr)
