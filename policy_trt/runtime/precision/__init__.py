"""Rewriting ONNX graphs for an engine. Only a build imports this, since it needs onnx."""
