"""Leaves the slow tests to the thorough suite."""

import os

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not os.environ.get("DERBY_TEST_THOROUGH"):
        pytest.skip("left to ./dev test thorough")
