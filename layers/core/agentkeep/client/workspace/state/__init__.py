"""What the client remembers of one folder and one agent: a SQLite database. Without it, the folder is safely new."""
