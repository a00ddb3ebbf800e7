"""The simulation and the benchmarks. A robot needs neither."""
