# For `go tool pprof`, which later versions of Go compile on first use.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1.23.12
