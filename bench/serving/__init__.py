"""Many clients at once, beside the peers with no server."""
