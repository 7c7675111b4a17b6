# A tag such as v0.1.0 publishes the wheels and the source archive on PyPI. A run started by hand
# builds and checks them, and publishes nothing. docs/installing.md says what PyPI must be told.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: pipx run build --sdist --outdir dist
      - name: The tag names this version
        if: github.event_name == 'push'
        run: ls "dist/kernmark-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with: { name: source, path: dist, if-no-files-found: error }

  # Each wheel is built on its own processor, so that it can be run before it is published.
  wheel:
    needs: source
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.10" }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/build-wheel
      - run: scripts/check-wheel target/wheels/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ runner.arch }}
          path: target/wheels
          if-no-files-found: error

  publish:
    needs: [source, wheel]
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - uses: pypa/gh-action-pypi-publish@release/v1
