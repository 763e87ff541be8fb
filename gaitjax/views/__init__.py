"""View transformation models and view estimation."""
