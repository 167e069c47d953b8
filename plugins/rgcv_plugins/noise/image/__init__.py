"""The noise in images and stacks."""
