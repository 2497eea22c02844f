"""Lends these tests the fixtures of tests/e2e and its rule for skips, and keeps them to guests."""

import os

import pytest

from e2e.conftest import (  # noqa: F401
    any_python,
    any_target,
    public,
    public_command,
    pytest_runtest_makereport,
)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Before any fixture, which may do to the kernel what only a reboot undoes."""
    if not os.environ.get("TEST_GUEST"):
        pytest.skip("only for a guest of make test-kernels")
