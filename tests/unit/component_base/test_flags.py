"""Flags in Go's forms."""

import pytest

from kubekit.apimachinery.config_files import ConfigError
from kubekit.component_base.flags import parse_flags
from kubekit.component_base.options import Options, Period, Port, flag, group


class Inner(Options):
    """Inner flags"""

    secure_port: Port = flag(1, "")


class Outer(Options):
    """Outer flags"""

    leader_elect: bool = flag(True, "")
    sync_period: Period = flag("30s", "")
    servers: list[str] = flag([], "")
    gates: dict[str, bool] = flag({}, "")
    inner: Inner = group(secure_port=2)


def parsed(line):
    return parse_flags(Outer, "program", "", line.split())


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("", "sync_period", 30),
        ("--sync-period=1m30s", "sync_period", 90),
        ("--sync_period 500ms", "sync_period", 0.5),
        ("--sync-period=1s --sync-period=2s", "sync_period", 2),
        ("--leader-elect=false", "leader_elect", False),
        ("--leader-elect=0 --leader_elect", "leader_elect", True),
        ("--servers=a,b --servers c", "servers", ["a", "b", "c"]),
        ("--gates=A=true,B=false", "gates", {"A": True, "B": False}),
        ("", "inner", Inner(secure_port=2)),
        ("--secure-port 3", "inner", Inner(secure_port=3)),
    ],
)
def test_a_form_is_understood(line, field, value):
    assert getattr(parsed(line), field) == value


def test_every_problem_is_reported_at_once():
    with pytest.raises(ConfigError) as failure:
        parsed("--sync-period=5 --secure-port=70000 --gates=A --sync-perod=1s --leader-elect=maybe")
    problems = failure.value.problems
    assert len(problems) == 5
    for name in "sync-period", "secure-port", "gates", "sync-perod", "leader-elect":
        assert any(f"--{name}" in problem for problem in problems)
