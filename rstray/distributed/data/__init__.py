"""Ray Data: the stages of a bulk run, the corpus builder and a teacher's labelling."""
