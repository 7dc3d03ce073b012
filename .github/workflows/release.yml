name: Release

# A tag such as v0.2.0 makes a draft release. Run by hand, it only builds and tries the packages.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: 0

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The program needs the C library of the system that built it, so that is an old one.
          - { os: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { os: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { os: macos-15 }
          - { os: macos-15-intel }
          # With the C runtime inside, it needs no Visual C++ redistributable.
          - { os: windows-2025, rustflags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    env:
      RUSTFLAGS: ${{ matrix.rustflags }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - if: runner.os == 'Linux'
        run: |
          apt-get update
          apt-get install -y --no-install-recommends dpkg-dev python3-venv
          python3 -m venv /opt/python
          echo /opt/python/bin >> "$GITHUB_PATH"
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # It leaves the program in target/release, and the other packages hold that very one.
      - name: The wheel
        run: |
          python -m pip install maturin
          packaging/wheel.sh

      - name: The .deb
        if: runner.os == 'Linux'
        env:
          DEBFULLNAME: ${{ github.actor }}
          DEBEMAIL: ${{ github.actor }}@users.noreply.github.com
        run: |
          packaging/deb.sh target/release/convscope
          apt-get install -y --no-install-recommends ./target/convscope_*.deb
          scripts/test-installed /usr/bin/convscope
      - name: The Mac app
        if: runner.os == 'macOS'
        run: |
          packaging/macos.sh target/release/convscope
          ditto -x -k target/convscope_*.zip "$RUNNER_TEMP"
          scripts/test-installed "$RUNNER_TEMP/convscope.app/Contents/MacOS/convscope"
      - name: The Windows program
        if: runner.os == 'Windows'
        run: |
          packaging/windows.sh target/release/convscope.exe
          7z x -o"$RUNNER_TEMP" target/convscope_*.zip
          scripts/test-installed "$RUNNER_TEMP/convscope/convscope.exe"
      - name: Try the wheel
        run: |
          python -m pip install target/convscope-*.whl
          scripts/test-installed python -m convscope

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          if-no-files-found: error
          path: |
            target/convscope-*.whl
            target/convscope_*

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum convscope* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md for the upgrade steps." convscope* SHA256SUMS
