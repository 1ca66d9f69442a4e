"""Rewriting ONNX graphs for an engine. Flight imports onnx only when it must build one."""
