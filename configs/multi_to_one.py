"""Figure 7 of Kusakunniran et al.: CMS curves when several gallery views are moved to one."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform
from gaitjax.protocols import MultiToOne


def get_config() -> ConfigDict:
    config = base.get_config("multi_to_one", "multi_to_one", "gei_lda_tsvd")
    config.distance = "euclidean"
    return view_transform.add_view_model(base.add_settings(config, MultiToOne))
