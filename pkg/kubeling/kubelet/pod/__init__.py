"""One pod: its worker, what that decides to do, and the status that results."""
