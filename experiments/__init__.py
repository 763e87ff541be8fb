"""Experiment protocols, reports and the command line."""
