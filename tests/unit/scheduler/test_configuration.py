import json

import pytest
from tests.unit.scheduler.world import World

from kube_scheduler.app.options import SchedulerOptions
from kubekit.apimachinery.config_files import ConfigError
from kubekit.component_base.flags import parse_flags

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


@pytest.fixture
def parse(tmp_path):
    def parse(flag, content, *flags):
        (path := tmp_path / "file").write_bytes(
            (content if isinstance(content, str) else json.dumps(content)).encode()
        )
        return parse_flags(
            SchedulerOptions, "", "", [f"--{flag}={path}", "--master=https://127.0.0.1", *flags]
        )

    return parse


def listing(*names, key="enabled"):
    return {key: [{"name": name} for name in names]}


def test_flags_win_over_the_file(parse):
    election = {"leaderElect": False, "leaseDuration": "1m", "retryPeriod": "3s", "resourceName": "mine"}
    options = parse(
        "config", HEADER | {"leaderElection": election}, "--leader-elect-retry-period=1s"
    ).leader_election
    assert (options.leader_elect, options.leader_elect_resource_name) == (False, "mine")
    assert (options.leader_elect_lease_duration, options.leader_elect_retry_period) == (60, 1)


def test_fields_without_effect_are_named(parse):
    content = HEADER | {"percentageOfNodesToScore": 30, "clientConnection": {"qps": 500}}
    assert parse("config", content).configuration.without_effect() == [
        "clientConnection.qps",
        "percentageOfNodesToScore",
    ]


def test_policy_saved_on_windows_reads_the_same(parse):
    policy = parse(
        "policy-config-file", "\ufeffkind: Policy\r\n\r\npredicates:\r\n- name: HostName\r\n"
    ).policy
    assert [predicate.name for predicate in policy.predicates] == ["HostName"]


@pytest.mark.parametrize(
    ("flag", "content", "complaint"),
    [
        ("config", HEADER | {"profile": []}, "unknown field profile .did you mean profiles"),
        ("config", HEADER | {"extenders": [{}]}, "extenders are not supported"),
        ("config", HEADER | {"profiles": [{}, {}]}, "two profiles"),
        ("config", HEADER | {"profiles": [{"plugins": {"scores": {}}}]}, "scores.*'score'"),
        (
            "policy-config-file",
            {"kind": "Policy", "predicates": [{"name": "Nope"}]},
            "'Nope'.*PodFitsResources",
        ),
        (
            "policy-config-file",
            {"kind": "Policy", "priorities": [{"name": "Nope"}]},
            "LeastRequestedPriority",
        ),
        (
            "policy-config-file",
            {"kind": "Policy", "predicates": [{"name": "CheckServiceAffinity"}]},
            "needs argument",
        ),
    ],
)
def test_bad_file_is_refused_with_its_cause(parse, flag, content, complaint):
    with pytest.raises(ConfigError, match=complaint):
        parse(flag, content)


@pytest.mark.parametrize(
    ("profile", "complaint"),
    [
        ({"plugins": {"filter": listing("NodePort")}}, "unknown plugin 'NodePort' .did you mean NodePorts"),
        (
            {"plugins": {"filter": listing("absent.py:X")}},
            "cannot load the plugin absent.py:X: FileNotFoundError",
        ),
        ({"plugins": {"filter": listing("json:JSONDecoder")}}, "must be a subclass"),
        ({"plugins": {"score": listing("NodePorts")}}, "NodePorts has no score method"),
        ({"plugins": {"bind": listing("*", key="disabled")}}, "at least one bind plugin"),
        ({"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoring": 1}}]}, "unknown field scoring"),
        ({"pluginConfig": [{"name": "NodeResourceFit"}]}, "unknown plugin 'NodeResourceFit'"),
    ],
)
def test_bad_profile_is_refused_with_its_cause(profile, complaint):
    with pytest.raises(ConfigError, match=complaint):
        World(profile)


def test_a_point_overrides_what_it_inherits():
    score = listing("*", key="disabled") | {"enabled": [{"name": "ImageLocality", "weight": 7}]}
    profile = World({"plugins": {"score": score, "multiPoint": listing("NodePorts", key="disabled")}}).profile
    assert {plugin.name: weight for plugin, weight in profile.weights.items()} == {"ImageLocality": 7}
    filters = [plugin.name for plugin in profile.plugins["filter"]]
    assert "NodeResourcesFit" in filters
    assert "NodePorts" not in filters
