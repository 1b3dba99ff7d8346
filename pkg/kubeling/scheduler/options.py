"""The flags that decide how pods are scheduled."""

from collections.abc import Iterator

from pydantic import PrivateAttr

from kubekit.apimachinery.config_files import load_config
from kubekit.component_base.options import ReadableFile, flag
from kubekit.component_base.program import ProgramOptions
from kubeling.scheduler.config import SchedulerConfig, default_config
from kubeling.scheduler.policy import Policy


class SchedulingOptions(ProgramOptions):
    """Scheduling flags"""

    config: ReadableFile | None = flag(None, "A KubeSchedulerConfiguration file: profiles and plugins.")
    policy_config_file: ReadableFile | None = flag(None, "A classic Policy file: predicates and priorities.")

    _configuration: SchedulerConfig = PrivateAttr(default_factory=default_config)
    _policy: Policy | None = None

    @property
    def configuration(self) -> SchedulerConfig:
        return self._configuration

    @property
    def policy(self) -> Policy | None:
        return self._policy

    def complete(self) -> None:
        if self.config:
            self._configuration = load_config(SchedulerConfig, self.config)
        if self.policy_config_file:
            self._policy = load_config(Policy, self.policy_config_file)

    def problems(self) -> Iterator[str]:
        if self.policy_config_file and self._configuration.profiles:
            yield "--policy-config-file cannot be combined with profiles in --config"
