"""Who may use how much of the node: admission, cgroups, CPUs, devices and eviction."""
