"""Every method through every interface, beside a peer: `python -m benchmarks.matrix`."""
