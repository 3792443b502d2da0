"""Where blocks of rows live: in memory, in a temporary file, or on a cluster."""
