"""The full-window screens, and the panels of the play screen."""
