# The toolchain and libraries. The 2.28 sysroot is what lets the binaries load on
# RHEL 8 and its relatives. scripts/build installs this into .cache/toolchain.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=14.4.0
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - libabseil=20260526.0
  - simdjson=4.6.11
  - zstd=1.5.7
  - zstd-static=1.5.7
  - zlib=1.3.2
  - catch2=3.16.0
  - compiler-rt21_linux-64=21.1.8
  - cli11=2.7.2
  - ftxui=6.1.9
  - cpp-httplib=0.43.2
  - plutovg=1.3.2
  - font-ttf-dejavu-sans-mono=2.37
  - elfutils=0.194
  - libutf8proc=2.11.3
  - esbuild=0.28.0
  - cuda-cudart-dev_linux-64=13.2.75
  - cuda-cudart_linux-64=13.2.75
  - cuda-cudart-static_linux-64=13.2.75
  - cuda-crt-dev_linux-64=13.2.78
  - cuda-driver-dev_linux-64=13.2.75
  - cuda-nvml-dev=13.2.51
  - cuda-nvtx-dev=13.2.20
  - cuda-cupti-dev=13.2.23
  - libjemalloc=5.3.1
  - patchelf=0.19.2
  - python=3.13.16
  - scikit-build-core=1.1.1
  - auditwheel=6.6.0
  - uv=0.12.21
