"""Driving the iptables programs, and noticing what others do to the rules."""
