"""Reading and writing the user's images and tables."""
