"""Go: board, rules, scoring, records and the decisions around a search."""
