"""Other people's tests of their own clients, which hack/other-clients runs on both clusters."""
