"""The data folder: SQLite for records, and files named by their content."""
