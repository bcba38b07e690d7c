"""The benchmarks that `bench/run` starts; docs/reference/figures.md gives their method."""
