# The terminal in which the tests drive `vramshim-report tui`.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - tmux=3.6a
