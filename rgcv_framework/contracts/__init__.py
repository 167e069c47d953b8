"""What the host and its plugins promise each other. Every module here is public."""
