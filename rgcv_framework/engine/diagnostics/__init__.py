"""Every check of a result, for every task."""
