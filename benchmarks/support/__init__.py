"""What benchmarks share: protocols, peers, timing and reports."""
