"""What can be said about a fit: whether it exists, how well it does, and how far to trust it."""
