"""Running a recording through the Pilot."""
