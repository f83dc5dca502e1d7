"""One fault at one point, for every scenario. `trials.judge` says what must hold afterwards."""

import pytest

from tests.faults.scenarios import SCENARIOS
from tests.faults.trials import FAULTS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.parametrize("scenario", SCENARIOS)]

SAMPLED = 1


def test_a_crash_before_or_after_any_call_loses_and_doubles_nothing(lab, scenario):
    """Crashes within one moment leave the very same world, so a quick run tries one of each."""
    points = lab.points(scenario)
    for point in points if lab.long else {point.moment: point for point in points}.values():
        lab.trial(scenario, "crash", point)


def test_an_outage_a_retry_a_pause_a_rival_or_a_full_disk_at_any_call_loses_and_doubles_nothing(lab, scenario):
    """The repository is named by its path, because the git host's processes would inherit a full disk."""
    points = lab.points(scenario, over_http=False)
    for fault in ("outage", "overtaken", "pause", "rival", *(() if scenario.needs_http else ("full disk",))):
        for point in lab.choose(list(filter(FAULTS[fault].applies, points)), SAMPLED):
            lab.trial(scenario, fault, point, over_http=False)
