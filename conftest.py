"""Keeps every test, and every example in the docs, away from the real store and settings."""

import os

import pytest


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("SPAMNB_DB", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "BOGOFILTER_DIR"):
        monkeypatch.delenv(name, raising=False)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("SPAMNB_NO_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("\nSPAMNB_NO_SKIPS is set, so skipped tests count as failures.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
