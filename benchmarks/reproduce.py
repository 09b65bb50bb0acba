"""Publishes the simulations of `ommatid reproduce`."""

from ommatid_host.reproduce import simulation, transition
from tests.support.pages import PAGES, publish

PAGES.mkdir(parents=True, exist_ok=True)
publish(
    "reproduce",
    "The paper's simulations",
    "`ommatid reproduce` prints this page. The data are in [simulation.csv](simulation.csv) "
    "and [phase-transition.csv](phase-transition.csv).",
    simulation.run(PAGES, trials=100, seed=0),
    transition.run(PAGES, trials=10, seed=0),
)
