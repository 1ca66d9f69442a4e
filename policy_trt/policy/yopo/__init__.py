"""YOPO, in each of its generations."""
