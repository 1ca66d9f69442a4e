"""Reading TF, and adding to it. Importing this package needs no tf2_msgs."""
