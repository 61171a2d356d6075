"""Agents from the PLAYER specifications of the command line."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zugzero.evaluation.agents import Agent, RandomAgent, SearchAgent
from zugzero.evaluation.external import UciEngineAgent
from zugzero.formats.registry import get_format
from zugzero.levels import TOP_LEVEL, Level
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero_games import InputError
from zugzero_games.game import Game

type _OptionParsers = Mapping[str, Callable[[str], object]]

DEFAULT_MOVETIME = 100
_MATCH_HASH_MB = 64
_UCI_PREFIX = "uci:"
_LIMIT_OPTIONS: _OptionParsers = {"nodes": int, "movetime": float}
_PLAYER_OPTIONS: _OptionParsers = {"threads": int, "config": Path, "model": Path}


def parse_specification(specification: str) -> tuple[str, dict[str, str]]:
    """Split `NAME[,option=value]...` into the name and the options."""
    name, *fields = specification.split(",")
    while fields and "=" not in fields[0] and not Path(name.removeprefix(_UCI_PREFIX)).exists():
        name += "," + fields.pop(0)  # a comma in a path
    if any("=" not in field for field in fields):
        raise InputError(f"each option in {specification!r} must be name=value")
    pairs = (field.split("=", 1) for field in fields)
    return name, {key.strip(): value.strip() for key, value in pairs}


def sets_thread_count(specification: str) -> bool:
    """Return whether the agent is given a number of threads."""
    return "threads" in map(str.lower, parse_specification(specification)[1])


def _pop_options(options: dict[str, str], parsers: _OptionParsers) -> dict[str, Any]:
    """Remove the options that `parsers` names, in any letter case, and return them parsed."""
    values = {}
    for name in [name for name in options if name.lower() in parsers]:
        text = options.pop(name)
        try:
            values[name.lower()] = parsers[name.lower()](text)
        except ValueError:
            raise InputError(f"{name} must be a number, got {text!r}") from None
    return values


def create_agent(
    game: Game, specification: str, seed: int = 0, *, has_clock: bool = False
) -> Agent:
    """Return the agent for `random`, `NET[,name=value]...` or `uci:PATH[,Option=value]...`."""
    name, options = parse_specification(specification)
    limits, is_uci = Limits(**_pop_options(options, _LIMIT_OPTIONS)), name.startswith(_UCI_PREFIX)
    level = None if is_uci else _pop_options(options, {"level": float}).get("level")
    if limits == Limits() and level is None and not has_clock:
        limits = Limits(movetime=DEFAULT_MOVETIME)
    if is_uci:
        if not get_format(game).has_chess_notation:
            raise InputError(f"a UCI engine plays chess, not {game.name}")
        return UciEngineAgent(name.removeprefix(_UCI_PREFIX), options, limits)
    player_options = _pop_options(options, _PLAYER_OPTIONS)
    if options:
        known_names = ", ".join([*_LIMIT_OPTIONS, "level", *_PLAYER_OPTIONS])
        raise InputError(
            f"unknown option {next(iter(options))!r} in {specification!r}: use {known_names}"
        )
    if name == "random":
        return RandomAgent()
    return SearchAgent(
        Player(game, name, hash_mb=_MATCH_HASH_MB, seed=seed, **player_options),
        None if limits == Limits() else limits,
        Level(TOP_LEVEL if level is None else level),
    )
