import os
import re
import subprocess

from harness import BUILD, ROOT
from installed import install_and_use

EVERY_SYSTEMS = r"linux-vdso|ld-linux|lib(c|m|dl|rt|z|pthread|resolv|gcc_s|stdc\+\+)\.so"


def test_the_wheel_works_elsewhere_and_carries_its_libraries(tiny, tmp_path):
    # With the same flags as the main build, ccache has all of it.
    strict = re.search("^TAULOOP_WERROR:.*?=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
    command = [ROOT / "scripts/wheel", f"--config-settings=cmake.define.TAULOOP_WERROR={strict}"]
    subprocess.run(command, env=os.environ | {"WHEEL_DIR": str(tmp_path)}, check=True)
    package = install_and_use(next(tmp_path.glob("*manylinux*.whl")), tmp_path, tiny)
    modules = list(package.glob("*.so"))
    assert len(modules) == 3  # The sampler, the command, and the plug-in for llama-server.
    for module in modules:
        for line in subprocess.check_output(["ldd", module], text=True).splitlines():
            assert "tauloop.libs" in line or re.search(EVERY_SYSTEMS, line), line
