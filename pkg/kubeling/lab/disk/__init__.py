"""A node's disk: a root of its own, through which it sees the machine's programs and nothing private.

People apply manifests that they have not read, and a `hostPath` volume reaches whatever its node does.
So a node's `/` is a plain folder in the lab, `hosts/NODE/root`, which begins empty. Into it go:

- the machine's programs and libraries, copy-on-write (`layers.py`);
- an `/etc` with only what programs need, and `/proc`, `/sys` and `/dev` (`etc.py`, `kernel_files.py`);
- Python, Kubeling and the node's configuration, read-only (`contents.py`);
- what the user has named, with `--mount` or in a flag (`named_paths.py`).

It is a list of what may be seen, and not of what must be hidden: a secret can lie anywhere.
`node_disk.py` puts it together.
"""
