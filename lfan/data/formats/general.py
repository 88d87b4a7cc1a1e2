"""A user's own captions, in any table or JSON that has the usual column names."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace

from lfan.data.formats.base import CaptionFormat
from lfan.data.formats.file import BINARY_SUFFIXES, CaptionFile
from lfan.data.formats.rows import Record, Row
from lfan.runtime.errors import LfanError


class Table(CaptionFormat):
    def owns(self, file: CaptionFile) -> bool:
        """Any file but headerless text, so that one that no format knows gets this one's advice."""
        return file.suffix != ".txt" or file.table() is not None

    def read(self, file: CaptionFile) -> list[Record]:
        if file.suffix in (".xls", ".ods", ".numbers"):
            raise LfanError("lfan does not read this kind of spreadsheet. Save it as .xlsx or CSV.")
        if (rows := file.table() if file.objects is None else file.objects) is not None:
            return file.records(rows)
        if file.suffix not in BINARY_SUFFIXES and not file.text.strip():  # which refuses what is not text
            return []
        column = file.caption_field if isinstance(file.caption_field, str) else "caption"
        raise LfanError(
            f"{file.path} has no header that names a video column (video_id or path) and a caption column "
            f"({column}). Add one, or name the caption's column with --caption-field or data.caption_field. "
            "Files of `id caption` lines need none, and must end in .txt."
        )


class Chat(CaptionFormat):
    """LLaVA's `conversations`, or `messages` with roles. Each answer is a caption."""

    def owns(self, file: CaptionFile) -> bool:
        has_turns = file.table(lambda names: "conversations" in names or "messages" in names)
        return has_turns is not None and file.table() is None

    def read(self, file: CaptionFile) -> list[Record]:
        file.notes.add("The answers are read as captions, whatever was asked.")
        return file.records(file.table(lambda names: True) or [], self._rows)

    def _rows(self, row: Row) -> Iterable[Row]:
        videos, answers = list(row.get("videos") or []), []
        for turn in row.pop("conversations" if "conversations" in row else "messages"):
            said = turn["value"] if "value" in turn else turn["content"]
            parts = [{"text": said}] if isinstance(said, str) else said
            videos += [part["video"] for part in parts if part.get("video")]
            if turn.get("from", turn.get("role")) in ("gpt", "assistant", "model"):
                answers.append(" ".join(part.get("text") or "" for part in parts))
        if len(videos) > 1:
            raise LfanError("the chat is about several videos. Keep only those that are about one.")
        yield {"video": videos[0] if videos else None, **row, "caption": answers}


class VideoFolder(Table):
    """Hugging Face's layout, in which a `file_name` is relative to the metadata file."""

    in_folders = True

    def owns(self, file: CaptionFile) -> bool:
        return file.path.name in ("metadata.csv", "metadata.jsonl", "metadata.parquet")

    def read(self, file: CaptionFile) -> list[Record]:
        folder = file.path.absolute().parent.as_posix()
        return [
            replace(record, path=record.path and posixpath.normpath(posixpath.join(folder, record.path)))
            for record in super().read(file)
        ]
