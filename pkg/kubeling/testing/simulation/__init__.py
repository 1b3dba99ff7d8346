"""A whole cluster in one process, on virtual time, where one seed decides everything.

The programs are the real ones. Only their world is simulated:

    processes.py   what an operating system gives: processes that can be paused or killed, and their clocks
    network.py     requests and watches between the programs and the API servers
    storage.py     the way from an API server to the store
    machines.py    nodes, and what truly runs on them
    world.py       puts a cluster together from these

`faults.py` disturbs that world, `ledger.py` follows every write, and `promises.py` judges them.
`simulation.py` is the public face, and hack/simulate the search for bugs. docs/simulation.md is the manual.
"""
