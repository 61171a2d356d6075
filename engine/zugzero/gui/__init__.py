"""The window: `model` holds its state, `boards` draws each game, and `screens` lays them out."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
