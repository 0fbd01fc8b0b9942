"""What the tests share. The benchmarks use `dicoms` and `clib` too."""
