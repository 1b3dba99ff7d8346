"""Driving the iptables programs."""
