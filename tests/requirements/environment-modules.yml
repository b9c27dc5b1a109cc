# Apart from shells.yml, because it needs an older zlib.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - environment-modules=5.1.1
