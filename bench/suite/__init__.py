"""The benchmarks that `bench/run` starts; docs/figures.md gives their method."""
