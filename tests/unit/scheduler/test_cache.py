import weakref

from tests.unit.scheduler.world import node, pod

from kubeling.scheduler.cache import Cache
from kubeling.scheduler.pod_info import PodInfo


def test_deleted_pods_are_not_kept_alive():
    cache, alive = Cache(), weakref.WeakSet()
    cache.set_node(node("n"))
    for number in range(500):
        alive.add(info := PodInfo(pod(f"p{number}")))
        cache.add_pod(info, "n")
        cache.remove_pod(info.uid)
    assert len(alive) < 50
