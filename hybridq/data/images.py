"""MNIST, Fashion-MNIST or a folder of the user's pictures, held in memory as tensors."""

import gzip
import math
import struct
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_convert

from hybridq.circuit.checks import whole_number

_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_CLOTHES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_MAX_SIZE = 256


@dataclass(frozen=True)
class _Source:
    title: str  # torchvision's class, and its folder
    classes: list[str]
    first_labels: list[int]  # the two sets have the same file names, so only content tells


_SOURCES = {
    "mnist": _Source("MNIST", list("0123456789"), [5, 0, 4, 1, 9, 2, 1, 3]),
    "fashion_mnist": _Source("FashionMNIST", _CLOTHES.split(","), [9, 0, 0, 3, 0, 2, 7, 2]),
}


@dataclass(frozen=True)
class Images(Dataset):
    """``pixels`` is uint8 of shape ``(n, channels, height, width)``; ``labels`` is int64."""

    pixels: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: Any) -> tuple[Tensor, Tensor]:
        """Pictures as floats in [0, 1], and their labels. ``images[:]`` gives them all."""
        return self.pixels[index] / 255, self.labels[index]

    def __getitems__(self, indices: list[int]) -> tuple[Tensor, Tensor]:
        return self[torch.tensor(indices)]  # a loader's whole batch in one gather

    def subset(self, index: Any) -> "Images":
        return Images(self.pixels[index], self.labels[index])


class ImageData(LightningDataModule):
    """Labelled pictures: ``train`` and ``test`` are ``Images``, and ``classes`` names the labels.

    Args:
        name: ``mnist`` and ``fashion_mnist`` are downloaded into ``root`` unless they are there.
            ``folder`` reads every picture below ``root``. Its subfolders are the classes; with
            no ``train`` and ``test`` folders above those, a fixed tenth is held out.
        size: a folder's pictures are scaled and cropped to squares of this side.
        channels: 1 or 3 for a folder; None is 3 if any picture has colour.
        limit: keeps only this many training pictures.
    """

    def __init__(
        self,
        name: Literal["mnist", "fashion_mnist", "folder"] = "mnist",
        root: str | Path = "~/.cache/hybridq",
        batch_size: int = 64,
        limit: int | None = None,
        size: int = 32,
        channels: Literal[1, 3] | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.batch_size = whole_number(batch_size, "data.batch_size", least=1)
        root = Path(root).expanduser()
        if name == "folder":
            self.train, self.test, self.classes = _read_folder(root, size, channels)
        else:
            self.train, self.test = _read_idx_set(name, root)
            self.classes = _SOURCES[name].classes
        if limit is not None:
            self.train = self.train.subset(slice(whole_number(limit, "data.limit", least=1)))

    @property
    def shape(self) -> tuple[int, ...]:
        """Channels, height and width."""
        return tuple(self.train.pixels.shape[1:])

    def train_dataloader(self) -> DataLoader:
        size = min(self.batch_size, len(self.train))
        # Too few pictures for a full batch on each process must still make a step.
        ample = len(self.train) >= size * (self.trainer.world_size if self.trainer else 1)
        return DataLoader(
            self.train, size, shuffle=True, drop_last=ample, collate_fn=default_convert
        )

    def test_dataloader(self) -> DataLoader:
        return DataLoader(self.test, 500, collate_fn=default_convert)


def read_picture(path: Path, size: int) -> Tensor:
    """A picture file, upright, scaled and cropped to ``(3, size, size)``, as uint8."""
    try:
        with Image.open(path) as file:
            file.draft(None, (2 * size, 2 * size))  # JPEG decodes far faster at a lower scale
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # 16 bits, which convert() would clip to white
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            picture = ImageOps.fit(picture.convert("RGB"), (size, size))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the picture {path}: {error}") from error
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)


def grey(pictures: Tensor) -> Tensor:
    """From ``(..., 3, height, width)`` colours to one channel of brightness."""
    return (pictures * torch.tensor([0.299, 0.587, 0.114])[:, None, None]).sum(-3, keepdim=True)


def _read_idx_set(name: str, root: Path) -> tuple[Images, Images]:
    title = _SOURCES[name].title
    paths = _find_files(root, title) or _download(root, title)
    arrays = [_read_idx(path, 3 if "images" in path.name else 1) for path in paths]
    for other, source in _SOURCES.items():
        if other != name and arrays[1][:8].tolist() == source.first_labels:
            raise ValueError(
                f"{paths[0].parent} holds {source.title}, not {title}; "
                f"use data={other}, or another data.root"
            )
    sets = []
    for path, pixels, labels in zip(paths[::2], arrays[::2], arrays[1::2], strict=True):
        if pixels.shape != (len(labels), 28, 28) or labels.max() > 9:
            raise ValueError(
                f"{path} and its labels are not {title}'s 28x28 pictures in 10 classes"
            )
        sets.append(Images(pixels[:, None], labels.long()))
    return sets[0], sets[1]


def _find_files(root: Path, title: str) -> list[Path]:
    """The four files, packed or not, in torchvision's layout or any tail of it."""
    for folder in (root / title / "raw", root / title, root / "raw", root):
        choices = [(folder / name, folder / f"{name}.gz") for name in _FILES]
        found = [next((path for path in pair if path.is_file()), None) for pair in choices]
        if all(found):
            return [path for path in found if path]
    return []


def _download(root: Path, title: str) -> list[Path]:
    from torchvision import datasets  # slow to import, and only needed here

    source = getattr(datasets, title)
    try:
        source(root, download=True)
    except (RuntimeError, OSError, HTTPException) as error:
        cause = str(error).strip().splitlines()[-1:]
        raise FileNotFoundError(
            f"{title} is not under {root}, and could not be downloaded ({''.join(cause)}). "
            f"Put {', '.join(f'{name}.gz' for name in _FILES)} from {source.mirrors[0]} in "
            f"{root / title / 'raw'}, or name a folder that has them with data.root="
        ) from error
    return _find_files(root, title)


def _read_idx(path: Path, dimensions: int) -> Tensor:
    damaged = ValueError(f"{path} is cut off or damaged; delete it, or copy it again")
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        magic, *shape = struct.unpack_from(f">{1 + dimensions}I", content)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise damaged from error
    start = 4 * (1 + dimensions)
    if magic != 0x800 + dimensions or not 0 < math.prod(shape) == len(content) - start:
        raise damaged
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=start).view(shape)


def _read_folder(root: Path, size: int, channels: int | None) -> tuple[Images, Images, list[str]]:
    if not 4 <= size <= _MAX_SIZE:
        raise ValueError(f"data.size must be between 4 and {_MAX_SIZE}; got {size}")
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {root}; data.root= names a folder of pictures")
    names = sorted(
        path.relative_to(root).parts
        for path in root.rglob("*")
        if path.suffix.lower() in _SUFFIXES and path.is_file()
    )
    names = [parts for parts in names if not any(part.startswith(".") for part in parts)]
    if len(names) < 2:
        raise ValueError(
            f"{root} holds {len(names)} pictures, and 2 or more are needed; "
            f"the files read are {', '.join(_SUFFIXES)}"
        )
    pixels = torch.stack([read_picture(root.joinpath(*parts), size) for parts in names])
    if channels == 1 or (channels is None and (pixels == pixels[:, :1]).all()):
        pixels = torch.stack([grey(each).round().byte() for each in pixels])

    tops = [parts[0].lower() for parts in names]
    is_split = {"train", "test"} <= set(tops) <= {"train", "test", "val", "valid", "validation"}
    owners = [parts[is_split] if len(parts) > 1 + is_split else "" for parts in names]
    classes = {owner: label for label, owner in enumerate(sorted(set(owners)))}
    everything = Images(pixels, torch.tensor([classes[owner] for owner in owners]))
    # Shuffled, so that the first n are a fair sample, and alike under every seed.
    order = torch.randperm(len(names), generator=torch.Generator().manual_seed(0))
    if is_split:
        held_out = torch.tensor([top == "test" for top in tops])[order]
    else:
        held_out = torch.arange(len(names)) < max(1, len(names) // 10)
    return everything.subset(order[~held_out]), everything.subset(order[held_out]), list(classes)
