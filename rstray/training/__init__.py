"""One training loop, and the tasks that supply its examples, loss and score."""
