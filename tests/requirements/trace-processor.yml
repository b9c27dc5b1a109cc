# Node runs the WebAssembly build of Perfetto's trace processor.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=26.10.0
  - python=3.13
