"""What a DELETE does to an object: the marks that it leaves, and when the object may really go."""

from kubekit.apimachinery.errors import Conflict
from kubekit.apimachinery.objects import Object, clone
from kubekit.apimachinery.times import format_time, parse_time
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.metadata import FOREGROUND, ORPHAN

_FINALIZER_OF_POLICY = {"Orphan": ORPHAN, "Foreground": FOREGROUND, "Background": None}
POLICIES = tuple(_FINALIZER_OF_POLICY)
# Ten years. Anything that a date can still hold would do.
_LONGEST_GRACE = 10 * 365 * 86400


def check_preconditions(kind: Kind, write: Write) -> None:
    for key, expected in write.options.get("preconditions", {}).items():
        actual = write.old["metadata"][key]
        if expected != actual:
            label = {"uid": "UID", "resourceVersion": "ResourceVersion"}[key]
            why = (
                f"Precondition failed: {label} in precondition: {expected}, {label} in object meta: {actual}"
            )
            raise Conflict.of(kind.resource, write.name, why)


def marked(kind: Kind, old: Object, options: Object, now: float) -> Object:
    """A copy that is marked as deleted. A repeated DELETE can shorten the grace period, but not extend it."""
    obj = clone(old)
    meta = obj["metadata"]
    strategy = kind.strategy
    _set_collector_finalizer(kind, meta, options)
    asked = options.get("gracePeriodSeconds")
    asked = 1 if asked is not None and asked < 0 else asked
    grace = min(strategy.grace_period(obj, asked), _LONGEST_GRACE) if strategy.grace_period else 0
    if "deletionTimestamp" not in meta:
        meta["deletionTimestamp"] = format_time(now + grace)
        if strategy.begin_deletion:
            strategy.begin_deletion(obj)
        else:
            meta["deletionGracePeriodSeconds"] = grace
            if "generation" in meta:
                meta["generation"] += 1
    elif asked is not None and grace < meta.get("deletionGracePeriodSeconds", 0):
        began = parse_time(meta["deletionTimestamp"]) - meta["deletionGracePeriodSeconds"]
        meta.update(deletionTimestamp=format_time(began + grace), deletionGracePeriodSeconds=grace)
    return obj


def may_go(kind: Kind, obj: Object) -> bool:
    meta = obj["metadata"]
    return not (
        meta.get("deletionGracePeriodSeconds") or meta.get("finalizers") or kind.strategy.is_held(obj)
    )


def _set_collector_finalizer(kind: Kind, meta: Object, options: Object) -> None:
    """The garbage collector learns the propagation policy from a finalizer."""
    finalizers = meta.get("finalizers", [])
    policy = options.get("propagationPolicy")
    if "orphanDependents" in options:
        policy = "Orphan" if options["orphanDependents"] else "Background"
    if policy is None:
        decided = ORPHAN in finalizers or FOREGROUND in finalizers or "deletionTimestamp" in meta
        if decided or not kind.strategy.orphans_by_default:
            return
    wanted = _FINALIZER_OF_POLICY[policy or "Orphan"]
    meta["finalizers"] = [name for name in finalizers if name == wanted or name not in (ORPHAN, FOREGROUND)]
    if wanted and wanted not in finalizers:
        meta["finalizers"].append(wanted)
    if not meta["finalizers"]:
        del meta["finalizers"]
