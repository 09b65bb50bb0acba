"""The `ommatid` command."""

import logging
import os

from ommatid_node.errors import OmmatidError, reported_in_one_line


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    for package in ("ommatid_host", "ommatid_board", "ommatid_node"):
        logging.getLogger(package).setLevel(logging.INFO)
    # On pictures and matrices this small, libraries' own threads only get in the way of ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    with reported_in_one_line("ommatid"):
        try:
            from ommatid_host.cli import app
            from ommatid_host.progress import SHOWN

            SHOWN.set(True)
            app(prog_name="ommatid")
        except ModuleNotFoundError as error:
            raise OmmatidError(
                f"{error.name} is missing; install the host extra, from a clone with: "
                "pip install '.[host]'"
            ) from error


if __name__ == "__main__":
    main()
