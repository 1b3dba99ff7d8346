"""The parts of hack/chaos."""
