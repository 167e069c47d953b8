"""Models of any response, with any errors: their laws, their fit by scoring, and their terms."""
