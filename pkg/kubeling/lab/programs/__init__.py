"""What runs in a lab. Start at `table.py`, which has a row for each program."""
