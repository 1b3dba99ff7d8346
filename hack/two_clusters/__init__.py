"""Runs the same tests on a lab of Kubeling's programs and on a lab of upstream's, and keeps what came of each."""
