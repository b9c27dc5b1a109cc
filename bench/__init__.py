"""Benchmarks. Each module here has `measure(bench: Bench) -> Iterator[Row]`."""
