"""Each operation as a typed function, which the command line and the jobs both call."""
