"""Exporting, quantising, building and verifying any model."""
