"""Self-play training: the replay buffer, the learners, the loop and the run directory."""
