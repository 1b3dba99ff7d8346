"""Every built-in plugin, and those that a profile has unless it says otherwise."""

from kubeling.scheduler.framework import BuiltInPlugin
from kubeling.scheduler.plugins.default_binder import DefaultBinder
from kubeling.scheduler.plugins.image_locality import ImageLocality
from kubeling.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from kubeling.scheduler.plugins.node_affinity import NodeAffinity, NodeName
from kubeling.scheduler.plugins.node_label import NodeLabel
from kubeling.scheduler.plugins.node_ports import NodePorts
from kubeling.scheduler.plugins.node_resources import (
    DynamicResources,
    NodeResourcesBalancedAllocation,
    NodeResourcesFit,
)
from kubeling.scheduler.plugins.preemption import DefaultPreemption
from kubeling.scheduler.plugins.queueing import PrioritySort, SchedulingGates
from kubeling.scheduler.plugins.service_affinity import ServiceAffinity
from kubeling.scheduler.plugins.taints import NodeUnschedulable, TaintToleration
from kubeling.scheduler.plugins.topology_spread import PodTopologySpread
from kubeling.scheduler.plugins.volume_binding import VolumeBinding
from kubeling.scheduler.plugins.volume_restrictions import NodeVolumeLimits, VolumeRestrictions, VolumeZone

# In the order in which they run, each with the weight of its score.
_DEFAULTS: dict[type[BuiltInPlugin], int] = {
    SchedulingGates: 1,
    PrioritySort: 1,
    NodeUnschedulable: 1,
    NodeName: 1,
    TaintToleration: 3,
    NodeAffinity: 2,
    NodePorts: 1,
    NodeResourcesFit: 1,
    VolumeRestrictions: 1,
    NodeVolumeLimits: 1,
    VolumeBinding: 1,
    VolumeZone: 1,
    PodTopologySpread: 2,
    InterPodAffinity: 2,
    DynamicResources: 1,
    DefaultPreemption: 1,
    NodeResourcesBalancedAllocation: 1,
    ImageLocality: 1,
    DefaultBinder: 1,
}

DEFAULT_WEIGHTS = {plugin.__name__: weight for plugin, weight in _DEFAULTS.items()}
BUILT_IN: dict[str, type[BuiltInPlugin]] = {
    plugin.__name__: plugin for plugin in (*_DEFAULTS, NodeLabel, ServiceAffinity)
}
