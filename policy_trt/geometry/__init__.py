"""Cameras, poses, depth images and paths."""
