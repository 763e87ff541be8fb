"""Host-side input and storage."""
