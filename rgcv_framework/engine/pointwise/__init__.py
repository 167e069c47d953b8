"""The error of a fit at each point: at the samples, between them, and away from them."""
