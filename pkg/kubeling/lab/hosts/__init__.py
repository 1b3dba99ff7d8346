"""A lab's machines: sets of Linux namespaces, each a node or a control plane."""
