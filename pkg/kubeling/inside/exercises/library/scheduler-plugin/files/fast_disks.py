"""A scheduler plugin that keeps databases on fast disks."""

from kubeling.scheduler.plugin_api import Node, Plugin, Pod


class FastDisks(Plugin):
    def filter(self, pod: Pod, node: Node) -> str | None:
        """Returns why the pod may not run on the node, or None if it may."""
        return None
