"""Planning one frame, and flying and scoring in the simulator."""
