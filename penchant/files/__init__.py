"""Import and export: files and query results on one side, the store on the other."""
