import pytest


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes a third of a small study's time."""
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
