"""Linear algebra that several families share. Nothing here is registered."""
