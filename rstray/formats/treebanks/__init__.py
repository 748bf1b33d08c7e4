"""The field's own files: rs3, dis, rsd and DISRPT's, and their division into splits."""
