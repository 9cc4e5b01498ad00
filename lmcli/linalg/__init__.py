"""Numbers only: triangles, solving and streaming summaries. Knows nothing of files."""
