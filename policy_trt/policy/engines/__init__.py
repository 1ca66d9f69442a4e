"""Finding, checking and keeping a bundle's TensorRT engine."""
