"""Whether a machine and its vehicle are ready to fly."""
