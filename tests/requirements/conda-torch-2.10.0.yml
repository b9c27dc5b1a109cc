channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.10.0=cuda129_mkl_py313_h623d66f_303
  - numpy=2.5.4
