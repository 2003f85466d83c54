"""The shipped drift rule on random scores, evaluated by promtool."""

import itertools
import random
import subprocess

import yaml

from tests.support.tools import ROOT, require

RULES = ROOT / "deploy" / "prometheus" / "rules" / "monitors.yaml"
RUNS_PER_HOUR = 6
DRIFTING = 'ALERTS{alertname="SpanwardenScoreDrift", alertstate="firing"}'


def simulate(number, samples_per_run, hourly_means):
    """Each score is 0 or 1, which is as noisy as scores can be."""
    rng = random.Random(number)
    means = [mean for mean in hourly_means for _ in range(RUNS_PER_HOUR)]
    sums = [sum(rng.random() < mean for _ in range(samples_per_run)) for mean in means]
    for part, steps in (("sum", sums), ("count", [samples_per_run] * len(means))):
        yield {
            "series": f'spanwarden_monitor_score_{part}{{job="j", monitor="m{number}", metric="x"}}',
            "values": " ".join(f"{total} {total}" for total in itertools.accumulate(steps, initial=0)),
        }


def assert_monitors_fired(tmp_path, monitors, hours, expected):
    series = [each for number, monitor in enumerate(monitors) for each in simulate(number, *monitor)]
    case = {
        "expr": f"count(count_over_time({DRIFTING}[{hours}h])) or vector(0)",
        "eval_time": f"{hours}h",
        "exp_samples": [{"value": expected}],
    }
    test = {"interval": "5m", "input_series": series, "promql_expr_test": [case]}
    path = tmp_path / "test.yaml"
    path.write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]})
    )
    result = subprocess.run([require("promtool"), "test", "rules", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_three_days_of_steady_traffic_fire_nothing(tmp_path):
    steady = [(samples, [mean] * 72) for samples in (4, 10, 100) for mean in (0.3, 0.5, 0.8, 0.95, 0.99)]
    assert_monitors_fired(tmp_path, steady, 72, 0)


def test_a_drop_in_quality_fires_within_two_hours(tmp_path):
    drops = [(100, 0.95, 0.8), (100, 0.7, 0.5), (20, 0.95, 0.7), (10, 0.9, 0.5), (4, 1, 0.3)]
    monitors = [(samples, [before] * 24 + [after] * 2) for samples, before, after in drops]
    assert_monitors_fired(tmp_path, monitors, 26, len(drops))


def test_a_rise_is_no_drift(tmp_path):
    assert_monitors_fired(tmp_path, [(100, [0.5] * 24 + [0.95] * 2)], 26, 0)
