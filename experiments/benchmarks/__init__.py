"""Benchmarks that time gaitjax beside its peers."""
