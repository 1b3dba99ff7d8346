"""The controllers that hand out certificates, tokens and roles, and clear them away."""
