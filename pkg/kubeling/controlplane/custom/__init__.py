"""Custom resources: a definition adds a kind to the API, with a schema in the place of code.

| Question | Modules |
| --- | --- |
| Is a definition valid? | `definitions`, `versions`, `schemas`, `structural`, `keywords`, `rule_checks` |
| How does it become a served kind? | `controller`, `kinds`, `conversion` |
| Is an object of that kind valid? | `validator`, `values`, `rules`, `walk` |

Upstream's twin is k8s.io/apiextensions-apiserver.
"""
