import os
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

# Before NumPy and JAX read them. The workers fill the cores, so BLAS's threads would only spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Most of the time goes to compiling, which these halve. Set XLA_FLAGS to "" for XLA's defaults.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
    + " --xla_cpu_use_fusion_emitters=false" * metadata.version("jaxlib").startswith("0.10."),
)
if "PYTEST_XDIST_WORKER" not in os.environ:
    # The workers, and the commands that they start, compile each function once between them.
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="gaitjax-tests-")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"

import jax
import numpy as np
import pytest
from hypothesis import settings

from gaitjax.io.dataset import Dataset, UsualSplit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        shutil.rmtree(os.environ["JAX_COMPILATION_CACHE_DIR"], ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps tests, and the commands that they start, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITJAX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def free_compiled_code():
    """Each compiled function holds memory mappings, of which a process may have only so many."""
    yield
    jax.clear_caches()


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the CASIA archives."""
    if not os.environ.get("GAITJAX_TEST_DATA"):
        pytest.skip("GAITJAX_TEST_DATA is not set")
    return Path(os.environ["GAITJAX_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def noisy_people():
    """Seven people before three cameras. Bags hide them a little, and one probe is missing."""
    random = np.random.default_rng(0)
    walks = np.array(["nm-01", "nm-02", "nm-03", "nm-04", "bg-01"])
    person, walk, view = np.indices((7, 5, 3)).reshape(3, -1)
    looks = random.random((7, 3, 6, 6))[person, view]
    noise = np.where(walk == 4, 0.8, 0.05)[:, None, None]
    templates = np.float32((1 - noise) * looks + noise * random.random(looks.shape))
    labels = np.char.mod("%03d", person + 1), walks[walk], walks[walk].astype("U2"), 45 * view
    data = Dataset(templates, *labels, "noisy people", UsualSplit("nm-01..nm-03"))
    return data.take(np.arange(len(data) - 1))
