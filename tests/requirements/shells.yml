# What the completions and the module file are tested with.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - lmod=8.7.25
  - fish=4.6.0
  - zsh=5.9
