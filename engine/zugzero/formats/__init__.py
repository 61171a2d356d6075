"""Text formats of positions and games, with one parser each."""
