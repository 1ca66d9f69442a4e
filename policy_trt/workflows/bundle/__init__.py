"""From a trained policy to a verified bundle and its engine."""
