"""Self-play workers and pools. This package imports neither the learner nor the replay buffer."""
