"""A flat toy walker with a known period, and ways to save it as users would."""

import io
import tarfile
import time

import numpy as np
from PIL import Image


def walk(person=0, frames=30, period=24.0, phase=0.0):
    """Masks [frames, 60, 80] of a figure that crosses the picture, seen from the side."""
    frame = np.arange(frames)[:, None, None]
    y, x = np.mgrid[:60, :80]
    x = x - 20 - (frame * 40 // max(frames, 40))
    swing = (0.45 + 0.03 * person) * np.sin(2 * np.pi * (frame / period + phase))
    head = x**2 + (y - 10) ** 2 <= 16
    trunk = (abs(x - 1) <= 3 + person) & (y >= 14) & (y < 34)
    legs = (abs(abs(x) - abs(swing) * (y - 33)) < 2.5) & (y >= 33) & (y < 54)
    return head | trunk | legs


def grey(mask):
    return Image.fromarray(mask * np.uint8(255))


def encode(image, kind="PNG"):
    stream = io.BytesIO()
    image.save(stream, kind)
    return stream.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def save_clip(folder, masks, image=grey, name="{:03}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, mask in enumerate(masks):
        image(mask).save(folder / name.format(index + 1))
    return folder


def save_tree(root, people=("alice", "bob"), **options):
    for person, name in enumerate(people):
        for number in (1, 2):
            save_clip(root / name / f"walk{number}", walk(person, phase=number / 7), **options)
    return root


def gei_image(person=0, size=64):
    """A crude GEI: the toy walker averaged where it stands."""
    masks = np.concatenate([walk(person, 1, phase=phase / 12) for phase in range(12)])
    mean = np.round(masks[:, 6:54, :40].mean(0) * 255).astype(np.uint8)
    return Image.fromarray(np.pad(mean, ((0, 0), (4, 4)))).resize((size, size), Image.BILINEAR)


def photograph(seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(coarse).resize((80, 60), Image.BICUBIC)


def tar_of(folder, mode="w:gz"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as tape:
        tape.add(folder, folder.name)
    return stream.getvalue()


def labels(data):
    return list(zip(data.subject.tolist(), data.sequence.tolist(), data.view.tolist(), strict=True))


def skipped(data):
    return {skip.reason: skip.total for skip in data.skipped}


def soon(condition):
    """Whether it comes true, for what another process does."""
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
