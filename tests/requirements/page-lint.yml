# Checks the page's JavaScript and CSS. The build needs neither.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - biome=2.4.10
  - typescript=5.9.3
