"""Figure 7 of Kusakunniran et al.: CMS curves when several gallery views are moved to one."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform


def get_config() -> ConfigDict:
    config = view_transform.add_view_model(base.get_config("multi_to_one"))
    config.distance = "euclidean"  # or "l1"
    config.nearest_views = (1, 2, 4, 10)  # how many of the probe's neighbours the gallery has
    config.gallery_views = ""  # or these sets instead, such as "54,126/0,90,180"
    config.cms_ranks = 20
    return config
