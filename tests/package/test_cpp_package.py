"""The installed C++ package and FetchContent, as another project uses them."""

import os
import re
import subprocess

import pytest
from harness import BUILD, ROOT
from serving import serve

EXAMPLES = ROOT / "examples"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def without(*packages):
    return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{each}=ON" for each in packages]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    call("cmake", "--install", BUILD, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved")


@pytest.fixture(scope="module")
def examples(prefix):
    cache = (BUILD / "CMakeCache.txt").read_text()
    llama = re.search("^LLAMA_CPP_DIR:.*?=(.*)", cache, re.M)[1]
    flags = [f"-D{each}_DIR={llama}/lib/cmake/{each}" for each in ("llama", "ggml") if llama]
    flags += [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined",
    ]
    call("cmake", "-G", "Ninja", "-S", EXAMPLES, "-B", prefix.parent / "examples", *flags)
    call("cmake", "--build", prefix.parent / "examples", "-j", 1)
    return prefix.parent / "examples"


def test_a_moved_command_finds_its_plug_in(prefix, tiny_gguf):
    with serve(
        tiny_gguf, command=[prefix / "bin/tauloop"], passed_on=["--ctx-size", 512]
    ) as server:
        assert str(prefix) in server.inner().environ()["LD_PRELOAD"]


def test_the_examples_run_against_a_moved_package(prefix, examples):
    assert float(call(examples / "loop").split()[0]) == pytest.approx(3, abs=0.25)
    assert call(examples / "samplers_only") == "4.0 bits a token\n"
    assert call(examples / "own_stage") == "4.0 bits a token, 0 echoes\n"
    served = re.findall(r"tau: (\d)}: (\d\.\d) bits", call(examples / "batch_server"))
    assert [float(bits) for _, bits in sorted(served)] == pytest.approx(list(range(2, 9)), abs=0.15)
    assert call(examples / "c_api") == call(prefix / "bin/tauloop", "--version")
    assert "cruise" in call(
        prefix / "bin/tauloop", "explain", "-c", prefix / "share/tauloop/presets/chat.yaml"
    )
    assert not [
        path
        for path in (prefix / "include").rglob("*")
        if path.name in ("internal", "experiments", "io", "models")
    ]


def test_llama_cpp_holds_tau_on_a_real_model(examples, smol_gguf, tmp_path):
    if not (examples / "llama_cpp").exists():
        pytest.skip("no llama.cpp")
    config = tmp_path / "story.yaml"
    config.write_text(
        '{seed: 1, logit_bias: {"<|im_end|>": -.inf}, controller: {type: thermostat, tau: 5}}'
    )
    prompt = "<|im_start|>user\nWrite a long story.<|im_end|>\n<|im_start|>assistant\n"
    said = call(examples / "llama_cpp", smol_gguf, config, prompt, 150, errors="replace")
    assert float(re.search(r"150 tokens, (.*) bits", said)[1]) == pytest.approx(5, abs=0.25)


def test_pkg_config_knows_each_library(prefix, tmp_path):
    libraries = next(prefix.rglob("pkgconfig")).parent
    env = os.environ | {
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
    }
    for name, compiler, source in [
        ("tauloop", ["c++", "-std=c++20"], "loop.cpp"),
        ("tauloop-samplers", ["c++", "-std=c++20"], "samplers_only.cpp"),
        ("tauloop-c", ["cc", "-std=c99"], "c_api.c"),
    ]:
        flags = call("pkg-config", "--cflags", "--libs", name, env=env).split()
        assert ("-lyaml-cpp" in flags) == (name == "tauloop")
        call(*compiler, EXAMPLES / source, *flags, "-o", tmp_path / name)
        call(tmp_path / name, env=env)


def test_the_c_library_exports_its_header_and_nothing_else(prefix):
    symbols = call("nm", "--dynamic", "--defined-only", next(prefix.rglob("libtauloop.so")))
    exported = {line.split()[-1].split("@")[0] for line in symbols.splitlines()} - {"TAULOOP_1"}
    assert exported == set(
        re.findall(r"(tauloop_\w+)\(", (prefix / "include/tauloop/tauloop.h").read_text())
    )


@pytest.mark.parametrize("how", ["find_package", "FetchContent"])
def test_the_samplers_need_nothing_but_highway(prefix, tmp_path, how):
    found = "find_package(tauloop 0.1 REQUIRED)"
    if how == "FetchContent":
        found = f"include(FetchContent)\nFetchContent_Declare(tauloop SOURCE_DIR {ROOT})\n"
        found += "FetchContent_MakeAvailable(tauloop)"
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n{found}\n"
        f"add_executable(user {EXAMPLES}/samplers_only.cpp)\n"
        "target_link_libraries(user tauloop::filters tauloop::controllers)\n"
    )
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", *without("CURL", "Eigen3", "CLI11", "CUDAToolkit")]
    call("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "b", *flags)
    targets = call("ninja", "-C", tmp_path / "b", "-t", "targets", "all")
    assert ("tauloop_configs" in targets) == (how == "FetchContent")
    assert not re.search("tauloop_(cli|experiments|models)|_test", targets)
    call(
        "cmake",
        tmp_path / "b",
        "-DTAULOOP_CONFIGS=OFF",
        "-DCMAKE_UNITY_BUILD=ON",
        *without("yaml-cpp", "fmt"),
    )
    call("cmake", "--build", tmp_path / "b", "-j", 1)
    assert call(tmp_path / "b/user") == "4.0 bits a token\n"
    assert not re.search("yaml|curl|cuda|fmt", call("ldd", tmp_path / "b/user"))


def test_missing_build_packages_are_named_together(tmp_path):
    command = [
        "cmake",
        "-GNinja",
        "-S",
        ROOT,
        "-B",
        tmp_path,
        "-DTAULOOP_CUDA=OFF",
        *without("hwy", "Eigen3"),
    ]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "apt-get install libhwy-dev libeigen3-dev" in said
