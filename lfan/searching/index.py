"""A library, loaded for any number of queries."""

import logging
from pathlib import Path

from huggingface_hub import constants

from lfan.features.store.folder import Store
from lfan.inference.library.reading import is_library, read_library
from lfan.runtime.errors import LfanError
from lfan.searching.query import QueryEncoder
from lfan.searching.ranking import Match, Ranking
from lfan.searching.shots import index_shots, recipe_of
from lfan.video.discovery import Paths, as_paths, find_videos

BACKBONE = "google/siglip2-base-patch16-224"  # the starter's, so one download serves both
STORES = Path(constants.HF_ASSETS_CACHE, "lfan", "search")  # by default, with one for each backbone
LONGEST_QUERY = 1000  # characters

log = logging.getLogger(__name__)


class SearchIndex:
    """Finds the shots of video files and folders that match a sentence.

    Files that `store` lacks are indexed first. One that can't be read is logged, and its id is in `failed`.
    `captions` is a listing from `caption_library`, which may also stand in for `videos`.
    `backbone` is a SigLIP 2 model: a Hub id, or a folder.
    """

    def __init__(
        self,
        videos: Paths,
        *,
        captions: str | Path | None = None,
        store: str | Path | None = None,
        backbone: str | None = None,
        device: str = "auto",
    ) -> None:
        paths, backbone = as_paths(videos), backbone or BACKBONE
        listings = [path for path in paths if is_library(path)]
        rows = [row for file in listings for row in read_library(file)]
        listed = sorted({row.path for row in rows})
        if gone := [path for path in listed if not path.exists()]:
            log.warning("%d listed videos are out of reach, such as %s.", len(gone), gone[0])
        paths = [*(it for it in paths if it not in listings), *sorted(set(listed) - set(gone))]
        if not paths:
            raise LfanError("There is no video to search. Name their folder, and any listing as --captions.")
        rows += read_library(captions) if captions else []

        files = find_videos(paths)
        self._encode = QueryEncoder(backbone)  # first, so that a model without a text tower costs no work
        folder = Path(store or STORES / Path(backbone).name)
        shots, errors = index_shots(Store(folder), recipe_of(backbone), files, device)
        for error in errors.values():
            log.error("Skipped %s", error)
        self.failed = list(errors)
        self._ranking = Ranking(shots, rows)

    def search(self, query: str, count: int = 10) -> list[Match]:
        """The best shots first. There are always some, however little they match."""
        if not query.strip() or len(query) > LONGEST_QUERY:
            raise LfanError(f"Say what to find, in at most {LONGEST_QUERY} characters.")
        if count < 1:
            raise LfanError(f"count must be at least 1, not {count}.")
        return self._ranking.best(query, self._encode([query])[0], count)


def search(
    videos: Paths,
    query: str,
    *,
    count: int = 10,
    captions: str | Path | None = None,
    store: str | Path | None = None,
    backbone: str | None = None,
    device: str = "auto",
) -> list[Match]:
    """One query. For several, keep a `SearchIndex`."""
    index = SearchIndex(videos, captions=captions, store=store, backbone=backbone, device=device)
    return index.search(query, count)
