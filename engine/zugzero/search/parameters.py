"""The search settings in the form that compiled code reads."""

from typing import NamedTuple, get_type_hints

from zugzero.config.schema import SearchSettings


class SearchParameters(NamedTuple):
    """The fields of `SearchSettings` that kernels read. Defaults and ranges are defined there."""

    uct: bool
    uct_exploration: float
    cpuct: float
    cpuct_base: float
    cpuct_factor: float
    cpuct_prior_norm_weight: float
    fpu_from_parent: bool
    fpu_reduction: float
    fpu_deficit_bonus: float
    policy_temperature: float
    lcb_weight: float
    forced_visit_factor: float
    recency_weight: float
    solver: bool
    transpositions: bool
    value_cache: bool
    multivisit_fraction: float
    min_q_range: float
    gumbel_moves: int
    full_gumbel: bool
    gumbel_visits: float
    gumbel_value_scale: float
    gumbel_min_q_range: float


_FIELD_TYPES = get_type_hints(SearchParameters)


def create_search_parameters(settings: SearchSettings) -> SearchParameters:
    """Convert each field to its declared type, so that all settings share one compilation."""
    field_types = _FIELD_TYPES.items()
    return SearchParameters._make(convert(getattr(settings, name)) for name, convert in field_types)
