channels:
  - conda-forge
  - nodefaults
dependencies:
  - openmpi=5.0.11
