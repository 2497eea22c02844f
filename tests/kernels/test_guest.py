"""What can only be done to a kernel that is thrown away. These tests run last, and in order."""

import os


def test_the_kernel_is_the_one_that_was_asked_for():
    assert os.uname().release == os.environ["TEST_RELEASE"]
