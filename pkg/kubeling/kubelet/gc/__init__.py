"""Removing dead containers and unused images."""
