"""The flags of kube-scheduler."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import PrivateAttr

from kubekit.apimachinery.config_files import load_config
from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import ReadableFile, flag, group
from kubekit.component_base.program import ProgramOptions
from kubeling.scheduler.config import SchedulerConfig, default_config
from kubeling.scheduler.policy import Policy


class SchedulerOptions(ProgramOptions):
    """Scheduling flags"""

    config: ReadableFile | None = flag(None, "A KubeSchedulerConfiguration file: profiles and plugins.")
    policy_config_file: ReadableFile | None = flag(None, "A classic Policy file: predicates and priorities.")

    client: ClientOptions = group()
    leader_election: LeaderElectionOptions = group(leader_elect_resource_name="kube-scheduler")
    serving: StatusServingOptions = group(secure_port=10259)

    _configuration: SchedulerConfig = PrivateAttr(default_factory=default_config)
    _policy: Policy | None = None

    @property
    def configuration(self) -> SchedulerConfig:
        return self._configuration

    @property
    def policy(self) -> Policy | None:
        return self._policy

    def complete(self) -> None:
        """A flag that is given wins over the file."""
        if self.config:
            self._configuration = load_config(SchedulerConfig, self.config)
        if not self.client.kubeconfig and (kubeconfig := self._configuration.client_connection.kubeconfig):
            self.client.kubeconfig = Path(kubeconfig)
        from_file, flags = self._configuration.leader_election, self.leader_election
        given = set(flags.model_fields_set)
        if flags.leader_elect_resource_name == "kube-scheduler":  # our default counts as given
            given.discard("leader_elect_resource_name")
        for field in from_file.model_fields_set - {"resource_lock"}:
            name = field if field == "leader_elect" else f"leader_elect_{field}"
            if name not in given and getattr(from_file, field) != "":
                setattr(flags, name, getattr(from_file, field))
        if self.policy_config_file:
            self._policy = load_config(Policy, self.policy_config_file)

    def problems(self) -> Iterator[str]:
        if self.policy_config_file and self._configuration.profiles:
            yield "--policy-config-file cannot be combined with profiles in --config"
