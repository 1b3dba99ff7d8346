"""CEL, the Common Expression Language, as Kubernetes has it in rules, policies and match conditions.

CEL has no unbounded loops and no side effects, so a server can run its users' expressions. Each takes these steps:

| Step | Module |
| --- | --- |
| Text becomes a tree. | `tokens`, `parser`, `syntax` |
| Each node gets a type, and each call the overloads that fit. | `checker`, `unification`, `literals` |
| Its cost at worst is estimated from the sizes that a schema allows. | `estimate` |
| What is constant is worked out once. | `folding` |
| The tree is evaluated, and every step is paid for. | `interpreter` |

`expressions` is the way in, and `library` has the functions.

Whether a definition or an object is accepted depends on the costs, down to the last unit. That is why this is no
library: those for Python count no cost, and the native ones cannot be interrupted. Upstream's twins are cel-go and
k8s.io/apiserver/pkg/cel.
"""
