"""From silhouette frames to gait templates (Kusakunniran et al., section 2)."""

from gaitjax.silhouettes.alignment import align
from gaitjax.silhouettes.period import estimate_period
from gaitjax.silhouettes.templates import frequency_feature, gait_energy_image

__all__ = ["align", "estimate_period", "frequency_feature", "gait_energy_image"]
