import pytest

from zugzero.config.loader import apply_overrides
from zugzero.config.schema import Config
from zugzero.training.pacing import REMOTE_LATENCY_SECONDS, ReplayPacer


@pytest.mark.parametrize(
    ("oversupply", "steps_per_second"), [(0.5, 50), (3, 50), (3, 1000), (20, 300)]
)
def test_surplus_self_play_goes_into_simulations(oversupply, steps_per_second):
    """Workers that could feed the learner `oversupply` times over, and react 3 seconds late."""
    config = Config()
    pacer, settings = (
        ReplayPacer(config, 8, latency_seconds=REMOTE_LATENCY_SECONDS),
        config.training,
    )
    delay = 3 * steps_per_second
    simulations_per_step = config.selfplay.simulations * settings.batch_size / settings.replay_ratio
    counts = [config.selfplay.simulations] * delay
    for step in range(250_000):
        pacer.add_positions(oversupply * simulations_per_step / counts[-delay])
        if pacer.backlog >= 1:
            pacer.record_step(step / steps_per_second)
        counts.append(pacer.get_simulation_count())
    expected = max(oversupply, 1) * config.selfplay.simulations
    latest = counts[-10 * delay :]
    assert [min(latest), max(latest)] == pytest.approx([expected] * 2, rel=0.02)
    assert pacer.get_team_size() == (8 if oversupply > 1 else 1)


def test_simulations_stay_fixed_on_request():
    config = apply_overrides(Config(), {"selfplay": {"scale_simulations": False}})
    assert ReplayPacer(config, 8, backlog=1e6).get_simulation_count() == config.selfplay.simulations
