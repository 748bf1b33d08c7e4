"""What users do with a tree: search, sentences, chunks, summaries and scores."""
