"""Lends these tests the fixtures of tests/e2e, and its rule for skips."""

import harness
from e2e.conftest import backend, engine, pytest_runtest_makereport  # noqa: F401

harness.PATIENCE = 900  # for compiling
