"""The outside programs that handle cards and images."""

import shutil

from ommatid_node.errors import OmmatidError


def program(name: str, package: str) -> str:
    """Return the path of a program, or say which Debian package brings it."""
    path = shutil.which(name)
    if path is None:
        raise OmmatidError(f"{name} is missing; install it with: sudo apt-get install {package}")
    return path
