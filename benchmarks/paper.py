"""The paper's experiments I and II on COIL-100."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.support.report import data_folder
from ommatid_host.reproduce import experiments
from tests.support.pages import PAGES, publish

METHOD = """
The paper's recipe (`train --recipe paper`) on COIL-100: grey dense SIFT, a 10×10×10 tree, and d
Gaussian measurements of the histogram at one byte each. Each object has ten random views to train
on and six others to test, in one split. The paper's own recognition curves were not available, so
no figure here is the authors'.

Experiment I classifies the measurements as they arrive. Its last row is the whole histogram, sent
by run-length tree histogram coding. Experiment II recovers the histograms and classifies them by
kernel ridge regression on the intersection kernel. PFP recovers each view alone. SIM is the
recipe's decoder, which goes on to solve the views jointly if any is inexact. The views of a
sighting are at random angles. With 200 sightings, a share near 90% is good to about ±4 points.
"""
FINDING = """
On this recipe, run-length coding is both smaller and exact. [The default recipe](recovery.md)
replaces the Gaussian matrix for that reason.
"""


def main() -> None:
    PAGES.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        tables = experiments.run(data_folder() / "coil-100", Path(folder))
        for path in Path(folder).iterdir():
            shutil.copy(path, PAGES / f"paper-{path.name}")
    figures = (
        f"![Experiment {name}](paper-experiment-{number}.png)\n"
        f"([CSV](paper-experiment-{number}.csv))"
        for number, name in ((1, "I"), (2, "II"))
    )
    publish("paper", "The paper's experiments", METHOD, tables, FINDING, *figures)


if __name__ == "__main__":
    main()
