name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: 0

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # Their GPUs are lavapipe, Apple's virtual Metal device, and WARP.
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2

      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: .ci/run
      - name: Package the program that was tested
        if: runner.os == 'Linux'
        env:
          DEBFULLNAME: ${{ github.actor }}
          DEBEMAIL: ${{ github.actor }}@users.noreply.github.com
        run: |
          packaging/deb.sh target/debug/convscope
          sudo apt-get install -y ./target/convscope_*.deb
          scripts/test-installed

      - if: runner.os == 'macOS'
        run: brew install ffmpeg glslang spirv-tools poppler librsvg
      - if: runner.os == 'Windows'
        run: |
          "$CONDA/Scripts/conda" create --yes --prefix "$RUNNER_TEMP/tools" --override-channels --channel conda-forge ffmpeg glslang spirv-tools poppler librsvg
          printf '%s\n' "$RUNNER_TEMP\\tools\\Library\\bin" >> "$GITHUB_PATH"
      - if: runner.os != 'Linux'
        run: cargo test --locked
