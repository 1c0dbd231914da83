"""Sending requests, and collecting their answers."""
