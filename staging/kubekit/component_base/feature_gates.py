"""`--feature-gates`: named switches. A program knows only the gates that change what it does."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from kubekit.component_base.options import Options, flag


class FeatureGateOptions(Options):
    """Feature gates

    A program with gates of its own subclasses this and lists them in `known`, with their defaults.
    """

    known: ClassVar[Mapping[str, bool]] = {}

    feature_gates: dict[str, bool] = flag({}, "Features to switch on or off, as Name=true,Other=false.")

    def problems(self) -> Iterator[str]:
        known = ", ".join(sorted(self.known)) or "none"
        # Upstream's catch-all gates: there is no alpha or beta feature for them to switch.
        for name in sorted(self.feature_gates.keys() - self.known.keys() - {"AllAlpha", "AllBeta"}):
            yield f"--feature-gates: unrecognized feature gate: {name} (this program's gates: {known})"

    def enabled(self, name: str) -> bool:
        return self.feature_gates.get(name, self.known[name])
