"""The kinds of file whose lines are entries, by the endings of their names. A merge keeps both sides' entries."""

NOTES = (".md", ".markdown", ".mdx", ".rst", ".txt")
TABLES = (".csv", ".tsv")
ROWS = (".jsonl", ".log", *TABLES)
