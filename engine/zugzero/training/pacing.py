"""How the cores are divided between self-play and learning, to keep the replay ratio."""

from collections import deque

from zugzero.config.schema import MAX_SIMULATIONS, Config

REMOTE_LATENCY_SECONDS = 5.0  # a bound on the time that a cluster takes to apply a change
_BACKLOG_PER_HELPER = 4  # steps
_MIN_SATURATED_BACKLOG = 256  # steps


class ReplayPacer:
    """The backlog is the number of steps that the searched positions still entitle the learner to.

    A growing backlog first moves threads from self-play to the learner. Once no more can move, it
    raises the simulations per move, until positions arrive as fast as they are consumed.
    """

    def __init__(
        self, config: Config, max_team_size: int, backlog: float = 0.0, latency_seconds: float = 0.0
    ) -> None:
        """`latency_seconds` is how long the workers may take to change their simulations."""
        self._config, self.max_team_size, self.backlog = config, max_team_size, backlog
        self._latency_seconds, self._recent_step_times = latency_seconds, deque[float]()

    def add_positions(self, count: int) -> None:
        settings = self._config.training
        self.backlog += count * settings.replay_ratio / settings.batch_size

    def record_step(self, seconds: float) -> None:
        """Account for a learner step that was taken at the time `seconds`."""
        self.backlog -= 1
        times = self._recent_step_times
        times.append(seconds)
        while times and times[0] <= seconds - self._latency_seconds:
            times.popleft()

    def get_team_size(self) -> int:
        """Return the number of threads that should work for the learner."""
        return int(min(1 + max(self.backlog, 0) / _BACKLOG_PER_HELPER, self.max_team_size))

    def get_simulation_count(self) -> int:
        """Return the simulations per move, which grow with the backlog of a saturated learner."""
        settings = self._config.selfplay
        # A threshold below the steps of one latency period would make the count oscillate.
        threshold = max(_MIN_SATURATED_BACKLOG, len(self._recent_step_times))
        scale = max(self.backlog / threshold, 1) if settings.scale_simulations else 1
        return int(min(settings.simulations * scale, MAX_SIMULATIONS))
