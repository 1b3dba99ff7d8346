"""The strategy of a kind on which nothing acts."""

from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy, spec_of


def only_stored(*columns: Column, generations: bool = False) -> Strategy:
    return Strategy(
        only_stored=True,
        generation_of=spec_of if generations else None,
        columns=[NAME, *columns, AGE],
    )
