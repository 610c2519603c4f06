import sys

import pytest


@pytest.fixture
def without_matplotlib(monkeypatch):
    """Hide the optional dependency, which also saves the time of drawing each report's charts."""
    monkeypatch.setitem(sys.modules, "matplotlib", None)
