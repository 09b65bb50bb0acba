"""Subcommands, a module for each topic. They import heavy code only when they run."""

import typer

from ommatid_host.cli import (
    boards,
    camera,
    channel,
    demo,
    evaluate,
    objects,
    recognize,
    reproduce,
    serve,
    simulate,
)

app = typer.Typer(
    help="Name objects from small cameras that send one radio packet a view.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(objects.app)
app.add_typer(recognize.app)
app.add_typer(evaluate.app)
app.add_typer(reproduce.app)
app.add_typer(camera.app, name="camera")
app.add_typer(channel.app)
app.add_typer(simulate.app)
app.add_typer(boards.app)
app.add_typer(serve.app)
