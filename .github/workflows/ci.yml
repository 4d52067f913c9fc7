name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: [release, lint, sanitize, threads, arm, libcxx, oldest, wheel]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      # With CI set, a missing tool is an error. This image has no nvcc, which `release` looks for.
      - run: |
          if [ "$PART" = release ]; then unset CI; fi
          scripts/test "$PART"
        env:
          PART: ${{ matrix.part }}
      - if: matrix.part == 'wheel'
        uses: actions/upload-artifact@v4
        with:
          name: wheel-linux
          path: dist/*.whl

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    env:
      CMAKE_PREFIX_PATH: /opt/homebrew/opt/eigen@3:/opt/homebrew/opt/openssl@3
      CPLUS_INCLUDE_PATH: ${{ github.workspace }}/build/random123/include
      MACOSX_DEPLOYMENT_TARGET: "15.0"
    steps:
      - uses: actions/checkout@v4
      # The tests compare our random numbers with this library's, which Homebrew lacks.
      - uses: actions/checkout@v4
        with:
          repository: DEShawResearch/random123
          ref: v1.14.0
          path: build/random123
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: >-
          brew install boost ccache cli11 eigen@3 fmt googletest highway libcsv ninja nlohmann-json
          openssl@3 pcre2 pkgconf utf8cpp xxhash yaml-cpp
      - run: scripts/test quick
      - name: Build a wheel for Python 3.12 and later, and use it
        run: |
          pip install delocate
          pip wheel --no-deps --wheel-dir build/bare --config-settings wheel.py-api=cp312 .
          delocate-wheel --wheel-dir dist build/bare/*.whl
          pip install dist/*.whl
          tauloop generate --config balanced --prompt "Once upon a time" --max-tokens 20
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-macos
          path: dist/*.whl
