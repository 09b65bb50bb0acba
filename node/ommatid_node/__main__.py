"""The `ommatid-node` command. A subcommand imports what it needs only when it runs."""

import argparse
import logging

from ommatid_node.errors import reported_in_one_line


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ommatid-node", description="An Ommatid camera.")
    parser.add_subparsers(required=True, metavar="COMMAND")
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    with reported_in_one_line("ommatid-node"):
        arguments.command(arguments)


if __name__ == "__main__":
    main()
