"""The sparse network's training step on a CPU, compiled and split into parallel tasks."""
