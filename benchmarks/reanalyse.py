"""The environment steps that MuZero needs to solve CartPole, with Reanalyze and without.

python benchmarks/reanalyse.py DIRECTORY [SEEDS]

Solved is a mean return of 475 over 20 greedy episodes, tested with each new net. Without Reanalyze,
the learner runs both at its default replay ratio and at Reanalyze's steps per environment step.
"""

import sys
from pathlib import Path
from statistics import fmean

from zugzero import train
from zugzero.config.loader import get_default_config
from zugzero.evaluation.episodes import create_tree_planner, play_episodes
from zugzero.networks.family import create_batch_evaluator
from zugzero.training.trainer import Trainer

TASK, SOLVED_RETURN, MAX_STEPS = "gym:CartPole-v1", 475, 3000
CONFIG = get_default_config(TASK, "mlp", True)
FRESH_FRACTION = 1 - CONFIG.selfplay.reanalyse
NO_REANALYZE = {
    "selfplay": {"reanalyse": 0, "batch": round(CONFIG.selfplay.batch * FRESH_FRACTION)}
}
EQUAL_STEPS = {"training": {"replay_ratio": CONFIG.training.replay_ratio / FRESH_FRACTION}}
VARIANTS = {"with": {}, "without": NO_REANALYZE, "without, equal steps": NO_REANALYZE | EQUAL_STEPS}


class SolvedError(Exception):
    pass


def publish_and_evaluate(trainer, publish_network=Trainer.publish_network):
    publish_network(trainer)
    evaluator = create_batch_evaluator(net := trainer.get_network())
    planner = create_tree_planner(evaluator, CONFIG.search, 50)
    for episode_count in 2, 20:  # the first is a cheap filter
        episodes = play_episodes(evaluator, planner, episode_count, episode_count)
        if fmean(episode_return for episode_return, _ in episodes) < SOLVED_RETURN:
            return
    raise SolvedError(net.provenance.positions)


Trainer.publish_network = publish_and_evaluate
for name, config in VARIANTS.items():
    results = []
    for seed in range(int([*sys.argv, 3][2])):
        try:
            run_directory = Path(sys.argv[1], f"{name} {seed}")
            train(TASK, run_directory, steps=MAX_STEPS, threads=1, seed=seed, config=config)
            results.append(f"not in {MAX_STEPS:,} learner steps")
        except SolvedError as solved:
            results.append(f"{solved.args[0]:,}")
    print(f"{name}: {'; '.join(results)}", flush=True)
