"""Finds the bugs that an operator shows only after a crash or a lost message.

A sound operator reaches the same end whatever happens to it on the way. So we run a scenario without faults, note
the operator's writes, its events and the end state, and then run it again with one fault at each of those points.

    explorer.py           the plan: which runs are made, and how many at once
    points.py             the faults to try
    run.py                one run, from a fresh namespace to its end state
    activity.py           what the operator has done so far, and whether it is at rest
    scenario.py           the user's function, on a thread
    operator_process.py   the user's command
    end_state.py          comparing two ends, without what differs by chance
    findings.py           what is reported

The idea is Sieve's (Sun and others, OSDI 2022). Sieve instruments an operator's Go code, and we only its API server.
"""
