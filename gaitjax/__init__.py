"""Multi-camera gait recognition in JAX."""
