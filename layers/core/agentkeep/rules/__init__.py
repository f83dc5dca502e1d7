"""Pure checks of values: frontmatter, paths, globs, ignore rules and threats."""
