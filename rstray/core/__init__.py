"""Documents, trees, decoders and metrics, on the standard library alone."""
