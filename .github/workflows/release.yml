# Builds dbtool and the packages, and tests them on real Windows, macOS, Android and iOS. A tag also gets a
# draft release with them all.
#
# The encryption has C and assembly. The runners' own GCC, Xcode and MSVC compile it, and the NDK does for Android.
#
# This workflow has never been run. `.ci/lint` checks it with actionlint.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  CARGO_INCREMENTAL: 0

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      # The tests compare bytes, and the scripts are run by Bash.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Test the library and dbtool
        run: cargo test --locked --all-features --lib --bins --test engine --test dbtool
      - name: Build dbtool
        run: |
          cargo install --locked --path . --features cli --root built
          mkdir dist
          cp LICENSE-* built/bin
          tar -czf "dist/dbtool-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C built/bin .

      - name: Build the wheel
        run: PYTHON=python bindings/python/package wheel
      - name: Tag the wheel for the oldest C library that it works with
        if: runner.os == 'Linux'
        run: |
          python -m pip install auditwheel patchelf
          auditwheel repair --wheel-dir dist wheel/*.whl
      - if: runner.os != 'Linux'
        run: cp wheel/*.whl dist
      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl
          python -m unittest discover -s bindings/python/tests

      - name: Build and test a JAR for this system
        run: |
          ANDROID_NDK_HOME='' bindings/kotlin/package kotlin
          bindings/kotlin/tests/run kotlin

      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: jvm-${{ matrix.os }}
          path: kotlin/jvm-libraries

  android:
    needs: desktop
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - uses: actions/download-artifact@v4
        with:
          pattern: jvm-*
          merge-multiple: true
          path: jvm-libraries
      - name: Build the AAR, and the JAR with every desktop's library
        run: |
          rustup target add aarch64-linux-android x86_64-linux-android
          RUNGDB_JVM_LIBRARIES=$PWD/jvm-libraries bindings/kotlin/package --aar kotlin
          mkdir dist
          tar -czf dist/rungdb-maven.tar.gz -C kotlin maven

      - name: Build the engine's tests for the emulator
        run: |
          tools=$ANDROID_NDK_HOME/toolchains/llvm/prebuilt/linux-x86_64/bin
          clang=$tools/x86_64-linux-android26-clang
          CARGO_TARGET_X86_64_LINUX_ANDROID_LINKER=$clang CC_x86_64_linux_android=$clang AR_x86_64_linux_android=$tools/llvm-ar \
            cargo test --locked --no-run --features async,encryption,json --test engine --target x86_64-linux-android
          find target/x86_64-linux-android/debug/deps -name 'engine-*' -perm -u+x -exec cp {} engine \;
      - name: Let the emulator use KVM
        run: sudo chmod 666 /dev/kvm
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.9"
      - name: Test the engine and the AAR on an emulator
        uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 26
          arch: x86_64
          script: |
            adb push engine /data/local/tmp/engine
            adb shell 'cd /data/local/tmp && TMPDIR=/data/local/tmp RUNGDB_QUICK=1 ./engine'
            gradle -p bindings/kotlin/android-test connectedDebugAndroidTest -Ppackages=${{ github.workspace }}/kotlin

      - uses: actions/upload-artifact@v4
        with:
          name: dist-maven
          path: dist

  apple:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Build the Swift package with its XCFramework
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          rustup target add aarch64-apple-ios aarch64-apple-ios-sim x86_64-apple-ios aarch64-apple-darwin x86_64-apple-darwin
          bindings/swift/package dist
      - name: Test it on macOS
        run: swift test --package-path dist/rungdb-swift
      - name: Test it on the iOS simulator
        working-directory: dist/rungdb-swift
        run: xcodebuild test -scheme Rungdb -destination 'platform=iOS Simulator,name=iPhone 16'
      - uses: actions/upload-artifact@v4
        with:
          name: dist-swift-apple
          path: dist/*.tar.gz

  swift-on-linux:
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Build and test the Swift package
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          bindings/swift/package dist
          swift test --package-path dist/rungdb-swift
      - uses: actions/upload-artifact@v4
        with:
          name: dist-swift-linux
          path: dist/*.tar.gz

  draft:
    if: github.ref_type == 'tag'
    needs: [desktop, android, apple, swift-on-linux]
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
