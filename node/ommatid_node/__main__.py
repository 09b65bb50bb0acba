"""The `ommatid-node` command. A subcommand imports what it needs only when it runs."""

import argparse
import logging
import os
import sys
from pathlib import Path

from ommatid_node import __version__
from ommatid_node.errors import reported_in_one_line


def _encode(arguments: argparse.Namespace) -> None:
    from ommatid_node.camera.encode_files import encode_files

    encode_files(arguments.model, arguments.camera, arguments.images, arguments.words)


def _run(arguments: argparse.Namespace) -> None:
    # Python's own hashes will do, and spare 4 MB for a second OpenSSL beside cryptography's.
    sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]
    from ommatid_node.camera.loop import run

    overrides = {key: getattr(arguments, key) for key in ("link", "source", "profile", "state")}
    run(arguments.config, {key: value for key, value in overrides.items() if value is not None})


def _scan(arguments: argparse.Namespace) -> None:
    from ommatid_node.camera.scan import scan

    scan(arguments.video, arguments.config, arguments.out)


def _doctor(arguments: argparse.Namespace) -> None:
    from ommatid_node.camera.doctor import examine

    logging.disable()  # links and sources would log what the doctor prints
    examine(arguments.config, arguments.link, arguments.source)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ommatid-node", description="An Ommatid camera.")
    parser.add_argument("--version", action="version", version=f"ommatid-node {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="watch, and report to the host")
    run.add_argument("config", type=Path, metavar="CONFIG", help="from `ommatid camera add`")
    run.add_argument("--link", metavar="URL", help="instead of the config's")
    run.add_argument("--source", help="instead of the config's")
    run.add_argument("--profile", type=Path, metavar="MODEL", help="instead of the config's")
    run.add_argument("--state", type=Path, metavar="FOLDER", help="instead of the config's")
    run.set_defaults(command=_run)

    scan = commands.add_parser("scan", help="print what a camera would report from a video")
    scan.add_argument("video", type=Path, metavar="VIDEO")
    scan.add_argument("--config", type=Path, metavar="FILE", help="settings such as capture")
    scan.add_argument("--out", type=Path, metavar="DIR", help="for cutouts and a contact sheet")
    scan.set_defaults(command=_scan)

    doctor = commands.add_parser("doctor", help="check the port, radio, camera and profile")
    doctor.add_argument("config", type=Path, metavar="CONFIG", help="from `ommatid camera add`")
    doctor.add_argument("--link", metavar="URL", help="instead of the config's")
    doctor.add_argument("--source", help="instead of the config's")
    doctor.set_defaults(command=_doctor)

    encode = commands.add_parser("encode", help="print each image's payload as a JSON line")
    encode.add_argument("model", type=Path, metavar="MODEL", help="a model folder, or a profile")
    encode.add_argument("--camera", type=int, required=True, metavar="N", help="slot, 1 to 16")
    encode.add_argument("--words", action="store_true", help="add the words that were sent")
    encode.add_argument("images", nargs="+", metavar="IMAGE")
    encode.set_defaults(command=_encode)
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a camera does no linear algebra
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    with reported_in_one_line("ommatid-node"):
        arguments.command(arguments)


if __name__ == "__main__":
    main()
