"""Three-way merges: of lines, rows and JSON, of one file, and of trees."""
