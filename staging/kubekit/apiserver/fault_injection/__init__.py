"""What `--enable-fault-injection` adds to the API server: a way to misbehave toward one user, and to record it.

Since the faults are made here, the program under test needs no change, and can be in any language.

    faults.py      what a test can ask for
    injector.py    the middleware that does it to a request
    watches.py     the same for the events of a watch
    changes.py     telling a request that changes something from one that does not
    journal.py     the record of a user's requests and events
    routes.py      the paths under /debug by which a test steers all this

Upstream has no twin.
"""
