"""A pytest plugin for emulated boards: a test that imports what only a host has is skipped."""

import sys

import pytest
from hypothesis import settings

HOST_ONLY = {"ommatid_host", "digi", "mahotas", "scipy", "sklearn"}


class _SkipsHostImports:
    @staticmethod
    def find_spec(name, *_):
        if name in HOST_ONLY:
            pytest.skip(f"a board has no {name}", allow_module_level=True)


sys.meta_path.append(_SkipsHostImports)


def pytest_sessionstart():
    # Emulation is slow, and the native run has tried the rest.
    settings.register_profile("emulated", settings.default, max_examples=10)
    settings.load_profile("emulated")
