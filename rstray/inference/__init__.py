"""Running a model: its folder, tokens, windows and the parsing pipeline. No torch."""
