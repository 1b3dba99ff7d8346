"""Which names a finalizer may have."""

from kubekit.apiserver.registry.metadata import FOREGROUND, ORPHAN


def finalizer_form(name: str) -> str | None:
    known = "/" in name or name in ("kubernetes", ORPHAN, FOREGROUND)
    return None if known else "name is neither a standard finalizer name nor is it fully qualified"
