import pytest

from tests.benchmarks import verdicts

EVEN = [1.0] * 40


@pytest.mark.parametrize(
    ("judge", "figures", "code"),
    [
        (verdicts.judge_ratio, (1, "peer", 10, 0.1), 0),
        (verdicts.judge_ratio, (1.03, "peer", 10, 0.1), 1),
        (verdicts.judge_seconds, ([0.5, 0.6, 0.9], 1), 0),
        (verdicts.judge_seconds, ([0.5, 0.6, 1.1], 1), 1),
        (verdicts.judge_no_slower, ([0.99, 1.02] * 20, "peer", EVEN), 0),
        (verdicts.judge_no_slower, ([1.02] * 40, "peer", EVEN), 1),
        (verdicts.judge_no_slower, ([0.99, 1.5] * 20, "peer", EVEN), 1),
        (verdicts.judge_flat, (104, 104.5), 0),
        (verdicts.judge_flat, (104, 109), 1),
        (verdicts.judge_megabytes, (149, 150), 0),
        (verdicts.judge_megabytes, (150, 150), 1),
    ],
)
def test_a_group_exits_with_one_if_any_target_was_missed(monkeypatch, judge, figures, code):
    monkeypatch.setattr(verdicts, "_missed", [])
    judge("A figure", *figures)
    verdicts.judge("A later one", "1", "1", met=True)

    with pytest.raises(SystemExit) as ended:
        verdicts.conclude()

    assert ended.value.code == code
