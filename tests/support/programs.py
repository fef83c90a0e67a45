"""Programs that some tests need, and that pip cannot install."""

import os
import shutil

import pytest


def require(program: str) -> str:
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(program):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{program} is not installed, and CI may skip nothing")
    pytest.skip(f"{program} is not installed")
