"""From the settings to a classifier's data."""

import functools
import math
from typing import Any

from lightning.pytorch.utilities import rank_zero_only
from torch.utils.data import DataLoader, default_convert

from hybridq.data.images import ImageData
from hybridq.data.tables import listed
from hybridq.data.tabular import TableData
from hybridq.models.arguments import construct

_MOST_HELD_OUT = 5000


class ValidatedImages(ImageData):
    """Holds out the last tenth of the training pictures, so that the test set chooses nothing."""

    @functools.wraps(ImageData.__init__)  # type: ignore[misc]  # for the checks on its keys
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if len(self.classes) < 2 or "" in self.classes:
            raise ValueError("a classifier needs every picture in one of two or more subfolders")
        if len(self.train) < 2:
            raise ValueError("a classifier needs two or more training pictures")
        kept = len(self.train) - min(math.ceil(len(self.train) / 10), _MOST_HELD_OUT)
        self.train, self.val = self.train.subset(slice(kept)), self.train.subset(slice(kept, None))

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.val, 500, collate_fn=default_convert)


def labelled_data(section: dict[str, Any]) -> TableData | ValidatedImages:
    """The data module of a ``data`` section. It prints what it made of a table."""
    if "root" in section:
        return construct(ValidatedImages, section, "data")
    data = construct(TableData, section, "data")
    lines = [
        f"{len(data.train)} rows for training, {len(data.val)} for validation and "
        f"{len(data.test)} for the test",
        f"features: {listed(data.features)}",
        f"classes: {listed(data.classes)}",
        *data.notes,
    ]
    rank_zero_only(print)("\n  ".join(lines))
    return data


def described(data: TableData | ValidatedImages, scale: bool = True) -> dict[str, Any]:
    """A classifier's arguments that come from its data. Only training rows set the scaling."""
    arguments: dict[str, Any] = {"inputs": list(data.shape), "classes": data.classes}
    if isinstance(data, TableData):
        arguments |= {"features": data.features, "target": data.target}
        if scale:
            rows = data.train[:][0]
            varies = (rows != rows[0]).any(0)
            spread = rows.std(0, correction=0).where(varies, 1.0)
            arguments |= {"mean": rows.mean(0).tolist(), "std": spread.tolist()}
    return arguments
