"""Starting, changing and ending a lab: `lab.py` from the outside, `running.py` inside the supervisor."""
