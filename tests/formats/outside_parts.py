"""Parts as a user of release 0.1.0 wrote them, against `lfan.parts` alone. They must work unedited."""

import numpy as np
import torch
from torch import nn

from lfan.parts import (
    Decoder,
    Encoded,
    EncodedWidths,
    Encoder,
    Extractor,
    Memory,
    Regions,
    Step,
    Stream,
    Streams,
    StreamShape,
    Tracks,
)


class Colours(Extractor):
    """The brightest colour of each cell of a grid, as one row or as regions."""

    class Config(Extractor.Config):
        cells: int = 2
        regions: bool = False

    offsets = (0.0, 0.1)
    rows_per_pass = 3

    def __init__(self, config):
        super().__init__()
        self.cells, self.regions = config.cells, config.regions

    def prepare(self, frame):
        return torch.from_numpy(np.array(frame)).permute(2, 0, 1) / 255

    def forward(self, pixels):
        cells = nn.functional.adaptive_max_pool2d(pixels.flatten(1, 2), self.cells).flatten(2).mT
        if not self.regions:
            return cells.amax(dim=1)
        corners = torch.cartesian_prod(*[torch.arange(self.cells)] * 2)
        boxes = (torch.cat([corners, corners + 1], dim=1) / self.cells).expand(len(cells), -1, -1)
        mask = torch.ones(cells.shape[:2], dtype=torch.bool)
        mask[1::2, -1] = False
        return Regions(cells, boxes, mask)


class CtrlC(Colours):
    """Stands for a user who stops the command once extraction begins."""

    def forward(self, pixels):
        raise KeyboardInterrupt


class GruEncoder(Encoder):
    class Config(Encoder.Config):
        stream: str = "motion"
        width: int = 256

    def __init__(self, config, streams: dict[str, StreamShape]):
        super().__init__()
        self.stream = config.stream
        self.gru = nn.GRU(streams[config.stream].width, config.width, batch_first=True)
        self.regions = next(name for name, shape in streams.items() if shape.regions)
        self.widths = EncodedWidths(
            pooled=config.width,
            memories={"states": config.width},
            frames=config.width,
            tracks=streams[self.regions].width,
        )

    def forward(self, streams: Streams):
        stream: Stream = streams[self.stream]
        states, _ = self.gru(stream.values)
        last = states[range(len(states)), stream.mask.sum(dim=1) - 1]
        frames, regions = Memory(states, stream.mask), streams[self.regions]
        tracks = Tracks(regions.values * regions.mask[..., None], regions.mask, regions.boxes)
        return Encoded(pooled=last, memories={"states": frames}, frames=frames, tracks=tracks)


class ElmanDecoder(Decoder):
    class Config(Decoder.Config):
        width: int = 16

    def __init__(self, config, widths, vocabulary_size):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        self.video = nn.Linear(widths.pooled + widths.tracks, config.width)
        self.recurrence = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, vocabulary_size)

    def forward(self, encoded, previous):
        state, states = self.start(encoded, previous.shape[1]), []
        for tokens in previous.unbind(dim=-1):
            state = self.step(state, tokens).state
            states.append(state[1])
        return torch.stack(states, dim=2)

    def logits(self, states):
        return self.output(states)

    def start(self, encoded, hypotheses):
        objects = encoded.tracks.values.amax(dim=(1, 2))
        video = self.video(torch.cat([encoded.pooled, objects], dim=-1))[:, None]
        return video, torch.zeros_like(video).expand(-1, hypotheses, -1)

    def step(self, state, previous):
        video, hidden = state
        hidden = torch.tanh(video + self.embedding(previous) + self.recurrence(hidden))
        return Step(self.logits(hidden), (video, hidden), {})

    def reorder(self, state, parents):
        video, hidden = state
        return video, hidden.gather(1, parents[..., None].expand(-1, -1, hidden.shape[-1]))
