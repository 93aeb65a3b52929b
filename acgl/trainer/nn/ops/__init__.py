"""The hot operations. Each has a fused CPU kernel and, for every other device and type, plain torch."""
