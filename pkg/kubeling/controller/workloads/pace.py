"""Keeps an owner whose pods die as soon as they are made from making new ones in a tight loop."""

from typing import Any

from kubekit.apimachinery import alarms
from kubekit.apimachinery.objects import AnyObject, key_of
from kubekit.controller import Controller

_FREE_ROUNDS = 20
_SECONDS_PER_ROUND = 1


class Pace:
    """Some rounds of replacement are free, and then there is one a second. A new spec starts afresh."""

    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        # By owner: when all the rounds so far will have been paid for.
        self._paid_at: dict[str, float] = {}
        controller.cache.on_change(self._changed)

    def allows(self, owner: AnyObject) -> bool:
        """If not, the owner is queued for when it will."""
        now = alarms.elapsed()
        paid_at = max(self._paid_at.get(key_of(owner), now), now) + _SECONDS_PER_ROUND
        if (wait := paid_at - now - _FREE_ROUNDS * _SECONDS_PER_ROUND) > 0:
            self._controller.revisit(owner, wait)
            return False
        self._paid_at[key_of(owner)] = paid_at
        return True

    def _changed(self, old: AnyObject | None, new: AnyObject | None) -> None:
        if old and (not new or old["metadata"]["generation"] != new["metadata"]["generation"]):
            self._paid_at.pop(key_of(old), None)
