"""Graphs: their structure, files, versions and calls."""
