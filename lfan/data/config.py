"""An experiment's `data` section."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from lfan.config.changes import MOVABLE, OPERATIONAL
from lfan.config.paths import data_path
from lfan.config.schema import Config, without_nulls
from lfan.data.drawn import DrawnConfig
from lfan.data.ids import id_range, read_id_list
from lfan.data.joined import JoinedConfig
from lfan.features.store.layouts import find_files
from lfan.features.store.per_video import PerVideoReader
from lfan.structures import StreamName


class DataConfig(Config):
    """Paths are relative to LFAN_DATA, except `store`, which is relative to the working folder."""

    # A file, several, or one for each split.
    annotations: Annotated[str | list[str] | dict[str, str] | None, MOVABLE] = None
    format: str | None = None  # their layout; None asks each format whether a file is its own
    caption_field: str | None = None  # where a file has several, such as one for each language
    splits: dict[str, str] | None = None  # each split's ids: a range such as vid1..vid1200, or a file
    videos: Annotated[str | None, MOVABLE] = None  # may be left out when the store is complete
    id_map: Annotated[str | None, MOVABLE] = None
    store: Annotated[str | None, OPERATIONAL] = None  # None keeps the features inside the run
    # Another program's files, in place of videos and store.
    features: Annotated[dict[StreamName, str] | None, MOVABLE] = None
    row_ids: str | None = None  # the ids of the rows of features that hold none: a range, or a file
    feature_frames: PositiveInt | None = None  # sample this many from each of `features`; None keeps all
    feature_stride: PositiveInt = 1  # keep one frame in so many, so that lengths still differ
    encoding: str = "utf-8"
    split_seed: int = 0
    draw_missing_splits: bool = False  # from the training clips, where the annotations lack a held-out one
    # With `training.folds`, the test clips join the folds, and the model learns them too.
    learn_test: bool = Field(default=False, exclude_if=lambda learns: not learns)
    skip_missing: bool = False
    allow_leaks: Annotated[bool, OPERATIONAL] = False  # go on though held-out videos are trained on
    teacher: str | None = None  # the model that wrote the captions, if one did
    drawn: DrawnConfig | None = None  # constructed clips, in place of annotations and videos
    joined: JoinedConfig | None = None  # constructed sequences, made of the annotated clips

    @field_validator("features", mode="before")
    @classmethod
    def _drop_removed_streams(cls, streams: Any) -> Any:
        return without_nulls(streams)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.annotations) == bool(self.drawn) or (self.drawn and self.videos):
            raise ValueError("give `annotations` (with `videos`), or `drawn`, but not both")
        if self.features and (self.videos or self.store or self.drawn):
            raise ValueError("`features` are read in place, so set `videos`, `store` and `drawn` to null")
        if not self.features and (self.row_ids or self.feature_frames or self.feature_stride > 1):
            raise ValueError(
                "`row_ids` and `feature_frames` describe `features`; without those, set them to null, "
                "and `feature_stride` to 1"
            )
        return self


def open_features(config: DataConfig, root: Path) -> PerVideoReader:
    """The reader of `data.features`."""

    def locate(name: str) -> Path:
        path = root / Path(name).expanduser()
        return path if find_files(path) else data_path(root, name, "data.features")

    files = {stream: locate(name) for stream, name in (config.features or {}).items()}
    row_ids = listed_ids(config.row_ids, config, root, "data.row_ids") if config.row_ids else None
    return PerVideoReader(files, row_ids, config.feature_frames, config.feature_stride)


def listed_ids(source: str, config: DataConfig, root: Path, key: str) -> list[str]:
    return id_range(source) or read_id_list(data_path(root, source, key), config.encoding)
