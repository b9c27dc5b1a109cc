channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.5.1=cuda126_generic_py311_hd78962e_213
  - numpy=2.4.6
