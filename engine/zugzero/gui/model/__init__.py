"""The state of the window: games, clocks, searches and storage. Nothing here imports pygame."""
