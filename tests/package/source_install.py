"""It builds everything again, so only scripts/test source runs it. It installs the last commit."""

from harness import ROOT
from installed import install_and_use


def test_pip_installs_from_a_git_url(tiny, tmp_path):
    assert (install_and_use(f"git+file://{ROOT}", tmp_path, tiny) / "vllm.py").exists()
