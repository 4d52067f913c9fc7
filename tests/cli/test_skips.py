"""The tests' own rule on skipping, from support/skips.py."""

import sys

import pytest
from harness import ROOT, run

WHOLE_FILE = "pytest.importorskip('no_such_tool')\ndef test_a(): pass"
ONE_TEST = "def test_a(): pass\ndef test_b(): pytest.skip('no no_such_tool')"
OTHER_BUILD = "def test_a(): pytest.skip('does not apply to this build')"


@pytest.mark.parametrize(
    ("tests", "ci", "status"),
    [
        (WHOLE_FILE, "", 77),
        (WHOLE_FILE, "1", 1),
        (ONE_TEST, "", 0),
        (ONE_TEST, "1", 1),
        (OTHER_BUILD, "1", 77),
    ],
)
def test_a_skip_is_reported_and_fails_in_ci(tests, ci, status, tmp_path):
    (tmp_path / "test_it.py").write_text(f"import pytest\n{tests}")
    (left_out := tmp_path / "left_out").touch()
    env = {"CI": ci, "TAULOOP_LEFT_OUT": str(left_out), "PYTHONPATH": str(ROOT / "tests/support")}
    run(
        "-p",
        "skips",
        command=(sys.executable, "-m", "pytest"),
        env=env,
        cwd=tmp_path,
        status=status,
    )
    assert ("no_such_tool" in left_out.read_text()) == ("no_such_tool" in tests)
