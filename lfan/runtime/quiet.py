"""Keeping libraries' chatter from users."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides the load report, whose unused keys are harmless, and the loading bar. Download bars stay."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging._tqdm_active
    logging.set_verbosity_error()
    logging._tqdm_active = False  # `disable_progress_bar` would hide the Hub's too
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging._tqdm_active = bars
