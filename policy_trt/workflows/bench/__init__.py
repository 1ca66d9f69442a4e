"""Measuring latency, processor time, memory and start-up. docs/performance.md has the method."""
