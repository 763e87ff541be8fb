"""From silhouette frames to gait templates."""
