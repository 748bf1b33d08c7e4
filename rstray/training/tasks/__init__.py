"""What can be trained. Each task gives the loop its examples, its loss and its dev score."""
