"""A skipped test is never taken for one that passed.

In CI it fails the run, since every tool is installed there. Elsewhere its reason is kept in the
file that TAULOOP_LEFT_OUT names, for scripts/test to print last. A file whose tests were all
skipped is shown as skipped by ctest.
"""

import os

import pytest

ALL_SKIPPED = 77
# A skip whose reason begins with this does not fail CI: no tool is missing, but the test is not
# meant for this build.
DOES_NOT_APPLY = "does not apply"


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", [])
    reasons = {(each.fspath, each.longrepr[2].removeprefix("Skipped: ")) for each in skipped}
    missing = sorted(
        f"{file}: {why}" for file, why in reasons if not why.startswith(DOES_NOT_APPLY)
    )
    lines = "".join(f"{line}\n" for line in missing)
    if missing and os.environ.get("TAULOOP_LEFT_OUT"):
        with open(os.environ["TAULOOP_LEFT_OUT"], "a") as left_out:
            left_out.write(lines)
    if missing and os.environ.get("CI"):
        reporter.write(f"\nIn CI no test may be left out:\n{lines}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    elif skipped and not reporter.stats.get("passed") and not session.testsfailed:
        session.exitstatus = ALL_SKIPPED
