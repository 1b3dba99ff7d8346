"""The iptables mode: the kernel chooses the endpoint, by walking a list of rules."""

from kubeling.proxy.iptables.common import base_filter_rules
from kubeling.proxy.iptables.rules import base_rules, port_rules
from kubeling.proxy.iptables.tables import Tables
from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.settings import RuleSettings
from kubeling.proxy.table import Changes


class IptablesBackend(Tables):
    def __init__(self, settings: RuleSettings) -> None:
        super().__init__(base_rules(settings) | base_filter_rules(settings))
        self._settings = settings

    def record(self, changes: Changes) -> None:
        for name, port in changes.items():
            self.set_rules(name, port_rules(port, self._settings) if port else {})

    def may_answer(self, port: ServicePort, source: Endpoint) -> bool:
        return source in port.serving

    async def run(self) -> None:
        """The kernel does it all."""
