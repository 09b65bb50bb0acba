"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
PhotoFolder = Annotated[
    Path,
    typer.Argument(metavar="PHOTOS", help="A folder for each object, or COIL's flat names."),
]
SiteFolder = Annotated[Path, typer.Option(help="The site's folder: cameras, keys and history.")]
SITE = Path("site")
