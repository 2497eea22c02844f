import pytest


@pytest.fixture
def show(capsys):
    """Prints a trial's figures beside its name."""

    def write(*words):
        with capsys.disabled():
            print("\n   ", *words, end=" ")

    return write
