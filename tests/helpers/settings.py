"""Search settings under which PUCT equals the naive reference."""

TEXTBOOK = {
    "cpuct": 1.25,
    "cpuct_factor": 1,
    "fpu_from_parent": False,
    "fpu_reduction": 0.1,
    "policy_temperature": 1,
    "multivisit_fraction": 0,
}
