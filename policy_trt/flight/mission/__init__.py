"""What has been asked of the vehicle, and whether it is getting there."""
