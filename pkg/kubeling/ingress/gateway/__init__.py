"""The Gateway API: from its objects to the model, and to their status. Start at `plan.py`."""
