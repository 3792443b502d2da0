"""How well predictions do. The tallies of blocks add up, and every measure comes with its standard error."""
