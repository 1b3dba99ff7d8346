"""The `KubeSchedulerConfiguration` file."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from kubekit.apimachinery.config_files import ConfigModel, Duration

DEFAULT_SCHEDULER = "default-scheduler"


class PluginReference(ConfigModel):
    name: str
    weight: int = Field(0, ge=0, le=2**31 - 1)  # 0: not given


class PluginSet(ConfigModel):
    enabled: list[PluginReference] = Field(default_factory=list)
    disabled: list[PluginReference] = Field(default_factory=list)


class PluginConfig(ConfigModel):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


Point = Literal[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
]


class ProfileConfig(ConfigModel):
    scheduler_name: str = Field(DEFAULT_SCHEDULER, min_length=1)
    percentage_of_nodes_to_score: int = Field(0, ge=0, le=100)
    plugins: dict[Point, PluginSet] = Field(default_factory=dict)
    plugin_config: list[PluginConfig] = Field(default_factory=list)


class ClientConnection(ConfigModel):
    kubeconfig: str = ""
    accept_content_types: str = ""
    content_type: str = ""
    qps: float = 0
    burst: int = 0


class LeaderElectionConfig(ConfigModel):
    leader_elect: bool = True
    lease_duration: Duration = Field(default=15, gt=0)
    renew_deadline: Duration = Field(default=10, gt=0)
    retry_period: Duration = Field(default=2, gt=0)
    resource_lock: Literal["leases"] = "leases"
    resource_name: str = ""
    resource_namespace: str = ""


class SchedulerConfig(ConfigModel):
    api_version: Literal["kubescheduler.config.k8s.io/v1"]
    kind: Literal["KubeSchedulerConfiguration"]
    client_connection: ClientConnection = Field(default_factory=ClientConnection)
    leader_election: LeaderElectionConfig = Field(default_factory=LeaderElectionConfig)
    pod_initial_backoff_seconds: int = Field(1, ge=1)
    pod_max_backoff_seconds: int = Field(10, ge=1)
    profiles: list[ProfileConfig] = Field(default_factory=list)
    extenders: list[object] = Field(default_factory=list)
    parallelism: int = Field(16, ge=1)
    percentage_of_nodes_to_score: int = Field(0, ge=0, le=100)
    enable_profiling: bool = False
    enable_contention_profiling: bool = False
    delay_cache_until_active: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.extenders:
            raise ValueError("extenders are not supported; write a plugin in Python instead")
        if self.pod_max_backoff_seconds < self.pod_initial_backoff_seconds:
            raise ValueError("podMaxBackoffSeconds must not be less than podInitialBackoffSeconds")
        names = [profile.scheduler_name for profile in self.profiles]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two profiles have the schedulerName {min(repeated)}")
        return self

    def without_effect(self) -> list[str]:
        """The fields that are set, and valid, but change nothing here."""
        given = self.model_dump(by_alias=True, exclude_defaults=True)
        idle = {
            "parallelism",
            "enableProfiling",
            "enableContentionProfiling",
            "delayCacheUntilActive",
        } & given.keys()
        idle |= {
            f"clientConnection.{key}" for key in given.get("clientConnection", ()) if key != "kubeconfig"
        }
        shares = {self.percentage_of_nodes_to_score, *(p.percentage_of_nodes_to_score for p in self.profiles)}
        if shares - {0, 100}:
            idle.add("percentageOfNodesToScore")
        return sorted(idle)


def default_config() -> SchedulerConfig:
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return SchedulerConfig.model_validate(header)
