"""The keys that format 1 used, for every lookup of a setting: TOML, Python, UCI and checkpoints."""

from collections.abc import Mapping
from typing import Any

RENAMED_KEYS = {
    "exploration": "cpuct",
    "exploration_base": "cpuct_base",
    "exploration_growth": "cpuct_factor",
    "first_play_reduction": "fpu_reduction",
    "first_play_from_parent": "fpu_from_parent",
    "catch_up": "fpu_deficit_bonus",
    "caution": "lcb_weight",
    "probing": "forced_visit_factor",
    "recency": "recency_weight",
    "focus": "cpuct_prior_norm_weight",
    "recall": "value_cache",
    "burst": "multivisit_fraction",
    "least_range": "min_q_range",
    "gumbel_scale": "gumbel_value_scale",
    "gumbel_range": "gumbel_min_q_range",
    "optimism": "policy_optimism",
    "publish_steps": "network_update_interval",
    "cutoff_value": "adjudication_threshold",
    "cutoff_share": "adjudication_fraction",
    "past_opponent_share": "past_opponent_fraction",
    "noise_weight": "dirichlet_fraction",
    "noise_concentration": "dirichlet_total_alpha",
    "policy_moves": "policy_top_k",
    "horizon": "td_lambda",
    "reuse": "replay_ratio",
    "rate": "rating_matches",
    "priority": "priority_alpha",
    "priority_correction": "priority_beta",
    "window_share": "replay_window_fraction",
    "window_limit": "replay_capacity",
    "average_share": "weight_average_fraction",
    "value_rows_share": "value_embedding_lr_scale",
    "policy_rows_share": "policy_embedding_lr_scale",
    "value_rows_decay": "value_embedding_weight_decay",
}


def migrate_key(key: str) -> str:
    """Return the current name of the setting `key`."""
    return RENAMED_KEYS.get(key, key)


def migrate_tables(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of nested settings tables with current keys."""
    return {
        migrate_key(key): migrate_tables(value) if isinstance(value, Mapping) else value
        for key, value in tables.items()
    }
