"""What the camera has shown, and which paths may be flown through it. It knows no policy by name."""
