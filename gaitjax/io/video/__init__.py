"""From ordinary video to walks: decode, model the background, segment, track."""
