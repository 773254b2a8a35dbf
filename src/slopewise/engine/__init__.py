"""Runs a fold over a source, on threads or on a cluster."""
