"""The flags of kube-scheduler. Those that decide how pods are scheduled are in kubeling.scheduler.options."""

from pathlib import Path

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions, LeaderElectionOptions
from kubekit.component_base.options import group
from kubeling.scheduler.options import SchedulingOptions


class SchedulerOptions(SchedulingOptions):
    """Scheduling flags"""

    client: ClientOptions = group()
    leader_election: LeaderElectionOptions = group(leader_elect_resource_name="kube-scheduler")
    serving: StatusServingOptions = group(secure_port=10259)

    def complete(self) -> None:
        """A flag that is given wins over the file."""
        super().complete()
        if not self.client.kubeconfig and (kubeconfig := self.configuration.client_connection.kubeconfig):
            self.client.kubeconfig = Path(kubeconfig)
        from_file = self.configuration.leader_election
        flags = self.leader_election
        given = set(flags.model_fields_set)
        if flags.leader_elect_resource_name == "kube-scheduler":  # our default counts as given
            given.discard("leader_elect_resource_name")
        for field in from_file.model_fields_set - {"resource_lock"}:
            name = field if field == "leader_elect" else f"leader_elect_{field}"
            if name not in given and getattr(from_file, field) != "":
                setattr(flags, name, getattr(from_file, field))
