"""Read a data set."""

import re
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset, Protocol


def load_dataset(path: str | Path) -> Dataset:
    """Read a zip of CASIA-B GEIs."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip of CASIA-B GEIs")
    with zipfile.ZipFile(path) as archive:
        pattern = re.compile(r".*(\d{3})-((nm|bg|cl)-\d\d)-(\d{3})\.png")
        found = [m for name in sorted(archive.namelist()) if (m := pattern.fullmatch(name))]
        images = np.stack([np.asarray(Image.open(archive.open(m[0]))) for m in found])
    subject, sequence, condition, view = np.array([m.groups() for m in found]).T
    protocol = Protocol("nm-01..nm-04", "001..024", "025..124")
    templates = images / np.float32(255)
    return Dataset(templates, subject, sequence, condition, view.astype(int), "CASIA-B", protocol)
