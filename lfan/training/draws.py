"""Random numbers for auxiliary losses, so that adding one leaves a seed's dropout and augmentation alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor


class SideDraws:
    """A second state of the generator of `device`, which begins as a copy of the first."""

    def __init__(self, device: torch.device) -> None:
        self.kind = device.type
        self.module = torch if device.type == "cpu" else torch.get_device_module(device)
        self.state = self.module.get_rng_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        main = self.module.get_rng_state()
        self.module.set_rng_state(self.state)
        try:
            yield
        finally:
            self.state = self.module.get_rng_state()
            self.module.set_rng_state(main)

    def both_states(self) -> dict[str, Tensor]:
        return {self.kind: self.module.get_rng_state(), "side": self.state}

    def restore(self, states: Mapping[str, Tensor]) -> None:
        """Those of another kind of device are of no use. Earlier releases saved only the first."""
        if self.kind in states:
            self.module.set_rng_state(states[self.kind])
            self.state = states.get("side", states[self.kind])
