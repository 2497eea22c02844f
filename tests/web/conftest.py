"""Lends these tests the fixtures of tests/e2e, and its rule for skips."""

from e2e.conftest import any_python, pytest_runtest_makereport, saved_cuda, stand_in  # noqa: F401
