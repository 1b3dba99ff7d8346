"""The parts of hack/simulate."""
