"""Figure 6 of Kusakunniran et al.: rank-1 for every pair of probe and gallery views."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = add_view_matching(base.get_config("view_transform"))
    config.methods = "direct,lda,fg_svd,gei_tsvd,gei_lda_tsvd,gei_lda_tsvd_paper"
    return config


def add_view_model(config: ConfigDict) -> ConfigDict:
    """Adds how a VTM is trained. See docs/view-transformation.md."""
    config.train_sequences = ""  # empty: the training subjects' walks in the gallery's conditions
    config.lda = "shared"  # or "per_view", "subject_view"
    config.lda_dim = 200  # at most; 24 training subjects allow 23
    config.lda_shrinkage = 0.5
    config.vtm_rank = 0  # keep this many directions; 0 leaves it to the share
    config.vtm_share = 0.95  # of the full rank
    config.remove_view_means = True
    return config


def add_view_matching(config: ConfigDict) -> ConfigDict:
    """Adds the VTM, and how one view is matched with another."""
    config = add_view_model(config)
    config.distance = "euclidean"  # or "l1"
    config.direction = "gallery_to_probe"  # or "probe_to_gallery"
    return config
