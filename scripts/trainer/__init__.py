"""The demo policy's trainer. Everything here imports torch, and nothing in flight imports it."""
