"""Subcommands, a module for each topic. They import heavy code only when they run."""

from importlib import import_module
from typing import Annotated

import typer

from ommatid_node import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ommatid {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Name objects from small cameras that send one radio packet a view."""


_TOPICS = (
    "demo objects examples recognize evaluate reproduce camera channel simulate boards serve replay"
)
for _topic in _TOPICS.split():
    app.add_typer(import_module(f"{__name__}.{_topic}").app)
