"""The work that hack/bench gives to Kubeling and to upstream."""
