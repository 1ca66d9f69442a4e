"""What the camera has shown, and which paths may be flown. It knows no policy by name."""
