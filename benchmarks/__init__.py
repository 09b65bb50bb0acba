"""Benchmarks. Each module has a `main()` that rewrites its page under docs/benchmarks."""
