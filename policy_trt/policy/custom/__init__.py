"""Any other policy, whose tensors are physical quantities that say what they are by name."""
