"""MediaWiki dumps, and the prose in their articles."""
