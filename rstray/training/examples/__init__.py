"""Making the tasks' examples from text. Ray Data's workers run this, so it needs no torch."""
