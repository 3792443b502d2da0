"""From options and a table to a task: which columns and rows, and in what role."""
