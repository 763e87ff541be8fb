"""The settings that all experiments share. An empty string leaves the choice to the data set."""

from ml_collections import ConfigDict


def get_config(experiment: str) -> ConfigDict:
    config = ConfigDict()
    config.experiment = experiment
    config.seed = 0  # for resampling and training

    config.data = ConfigDict()
    config.data.path = ""  # empty: the built-in synthetic walkers
    config.data.subjects = 36  # how many synthetic walkers
    config.data.seed = 0  # which synthetic walkers

    # Selectors are comma lists of names, globs and ranges: "nm-01..nm-04,bg-*".
    config.split = ConfigDict()
    config.split.gallery_sequences = ""
    config.split.probe_sequences = ""  # empty: all that are not in the gallery
    config.split.train_subjects = ""
    config.split.test_subjects = ""
    config.split.partition = ""  # an OpenGait partition file, in place of the two above
    config.split.seed = -1  # 0 or more: draw the test subjects at random
    config.split.draw = 100  # how many to draw

    config.solver = "splitting"  # or "half_quadratic"
    config.eps = 0.0
    config.tol = 1e-3
    config.max_steps = 20_000
    return config


def add_sparse_coding(config: ConfigDict) -> ConfigDict:
    """Adds the readings of the structure sparsity paper. See docs/structure-sparsity.md."""
    config.image_size = 60  # larger templates are shrunk to this square; 0 leaves them alone
    config.pca_dim = 200
    config.centre = False  # subtract the gallery's mean before projecting
    config.unit_length = True
    config.groups = "view"  # or "subject"
    config.error = "view"  # a subject's best view; or "subject", or the probe's own "camera"
    config.camera_weights = ()  # one for each camera, in order; empty: all 1
    return config
