"""`remember`: turns tools' results into records, and gives them to rules as `seen`."""
