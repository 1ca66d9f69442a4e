"""From a depth frame to the path to fly. None of it runs under the setpoints' lock."""
