"""The built-in families, criteria and noise models. The host finds them by entry point, like any other."""
