from . import methods as methods, protocols as protocols
from .errors import InputError as InputError
from .gallery.answers import Identification as Identification
from .gallery.editing import (
    enroll as enroll,
    list_people as list_people,
    remove_people as remove_people,
)
from .gallery.identification import Gallery as Gallery, open_gallery as open_gallery
from .io.dataset import Dataset as Dataset, Preparation as Preparation
from .io.load import find_walks as find_walks, load_clip as load_clip, load_dataset as load_dataset
from .io.model import load_model as load_model, save_model as save_model
from .io.prepared import save_dataset as save_dataset
from .io.synthetic import synthetic_dataset as synthetic_dataset
from .io.video.rendering import Passage as Passage, synthetic_video as synthetic_video
from .io.video.walks import Walk as Walk
from .learned import (
    CrossViewModel as CrossViewModel,
    CrossViewSettings as CrossViewSettings,
    compare_embeddings as compare_embeddings,
    compare_templates as compare_templates,
    embed_templates as embed_templates,
    fit_cross_view as fit_cross_view,
)
from .linalg import unit_length as unit_length
from .method import Grid as Grid, Loop as Loop, Method as Method
from .metrics import (
    average_precision as average_precision,
    bootstrap_interval as bootstrap_interval,
    cross_view_mean as cross_view_mean,
    cumulative_match as cumulative_match,
    equal_error_rate as equal_error_rate,
    ranks as ranks,
    roc_curve as roc_curve,
)
from .protocols.evaluation import Variant as Variant, evaluate as evaluate
from .protocols.results import Results as Results
from .protocols.split import Split as Split, split_dataset as split_dataset
from .recognition import (
    fuse as fuse,
    group_atoms as group_atoms,
    nearest_neighbour as nearest_neighbour,
    residual_errors as residual_errors,
)
from .robust import (
    RobustModel as RobustModel,
    fit_robust as fit_robust,
    fuse_robustly as fuse_robustly,
    robust_errors as robust_errors,
)
from .silhouettes import (
    align as align,
    estimate_period as estimate_period,
    frequency_feature as frequency_feature,
    gait_energy_image as gait_energy_image,
)
from .solvers import (
    Dictionary as Dictionary,
    Solution as Solution,
    factorize as factorize,
    pad_groups as pad_groups,
    solve as solve,
    solve_half_quadratic as solve_half_quadratic,
)
from .subspaces import (
    Subspace as Subspace,
    fit_l21 as fit_l21,
    fit_lda as fit_lda,
    fit_pca as fit_pca,
    project as project,
)
from .sweeps import sweep as sweep, sweep_vtm_rank as sweep_vtm_rank
from .views import (
    Vtm as Vtm,
    complete_views as complete_views,
    cross_view_errors as cross_view_errors,
    embed as embed,
    estimate_view as estimate_view,
    fit_embedding as fit_embedding,
    fit_view_estimator as fit_view_estimator,
    fit_vtm as fit_vtm,
    training_table as training_table,
    transform_all_pairs as transform_all_pairs,
    transform_view as transform_view,
    transform_views as transform_views,
)
