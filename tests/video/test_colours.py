import av
import numpy as np
import pytest
from PIL import Image

from lfan.video.inputs import open_input
from tests.video.files import write_animation

RED_AND_BLUE_WEIGHTS = {601: (0.299, 0.114), 709: (0.2126, 0.0722), 2020: (0.2627, 0.0593)}
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
PATCHES = np.array(
    [(180, 60, 50), (70, 150, 80), (60, 80, 170), (185, 140, 115), (110, 110, 110), (30, 30, 30)]
)


def shown(source, time=0.0):
    with open_input(source) as video:
        return np.asarray(next(video.frames_at([time]))[0], int)


def write_frames(path, frames, codec, pixel_format, options=None, **tags):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=10, options=options or {})
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pixel_format
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        for frame in [*frames, None]:
            file.mux(stream.encode(frame))
    return path


def write_stripes(path, colours, matrix, size=(96, 16), **tags):
    """`colours` [N, 3], from 0 to 1, as 10-bit luma and chroma worked out here, and stored without loss."""
    red, blue = RED_AND_BLUE_WEIGHTS[matrix]
    luma = colours @ [red, 1 - red - blue, blue]
    planes = [64 + 876 * luma, 512 + 448 * (colours[:, 2] - luma) / (1 - blue)]
    planes.append(512 + 448 * (colours[:, 0] - luma) / (1 - red))
    frame, stripes = av.VideoFrame(*size, "yuv444p10le"), np.arange(size[0]) * len(colours) // size[0]
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.zeros((size[1], plane.line_size // 2), np.uint16)
        rows[:, : size[0]] = values.round()[stripes]
        plane.update(rows)
    return write_frames(path, [frame], "ffv1", "yuv444p10le", **tags)


def read_stripes(path, count):
    row = shown(path)[0]
    return row[(2 * np.arange(count) + 1) * len(row) // (2 * count)]


@pytest.mark.parametrize(
    ("size", "matrix", "tags"),
    [
        ((720, 576), 601, {}),
        ((480, 854), 601, {}),
        ((960, 720), 709, {}),
        ((1280, 534), 709, {}),
        ((1280, 720), 601, {"colorspace": 6}),
    ],
)
def test_without_a_tag_the_size_tells_the_matrix(tmp_path, size, matrix, tags):
    path = write_stripes(tmp_path / "a.mkv", PATCHES / 255, matrix, size, **tags)
    assert np.abs(read_stripes(path, len(PATCHES)) - PATCHES).max() <= 2


def as_pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((107 / 128 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def as_hlg(nits):
    scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[:, None] ** (-1 / 6)
    logarithmic = 0.17883277 * np.log((12 * scene - 0.28466892).clip(min=1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


@pytest.mark.parametrize("matrix_tag", [{"colorspace": 9}, {}])
@pytest.mark.parametrize(("transfer", "encode"), [(16, as_pq), (18, as_hlg)])
def test_hdr_gives_back_ordinary_colours_and_keeps_highlights_apart(tmp_path, transfer, encode, matrix_tag):
    ordinary = 203 * (PATCHES / 255) ** 2.4 @ BT709_TO_BT2020.T  # as ITU-R BT.2408 puts SDR into HDR
    nits = np.concatenate([ordinary, np.outer([203, 400, 1000], np.ones(3))])
    tags = {"color_trc": transfer, "color_primaries": 9, **matrix_tag}
    colours = read_stripes(write_stripes(tmp_path / "a.mkv", encode(nits), 2020, **tags), len(nits))
    assert np.abs(colours[:-3] - PATCHES).max() <= 8
    white, brighter, brightest = colours[-3:, 1]
    assert 220 < white < brighter < brightest


def drawing(level=0):
    """RGBA: a solid bar and a half-transparent one, on nothing."""
    pixels = np.full((48, 64, 4), (level, level, level, 0), np.uint8)
    pixels[8:16, :, 3], pixels[24:32, :, 3] = 255, 128
    return pixels


def on(background, pixels):
    alpha = pixels[..., 3:] / 255
    return pixels[..., :3] * alpha + background * (1 - alpha)


@pytest.mark.parametrize(("level", "background"), [(0, 255), (255, 0)])
def test_a_transparent_picture_lies_on_white_unless_that_hides_it(tmp_path, level, background):
    picture = Image.fromarray(pixels := drawing(level))
    picture.save(tmp_path / "1.png")
    picture.convert("LA").save(tmp_path / "grey.png")
    picture.quantize().save(tmp_path / "palette.png")
    for source in [pixels, picture, tmp_path, *tmp_path.iterdir()]:
        assert np.abs(shown(source) - on(background, pixels)).max() <= 1


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.webm", "libvpx", "yuva420p"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "qtrle", "argb"),
        ("a.webp", None, None),
        ("a.png", None, None),
    ],
)
def test_transparent_video_lies_on_white(tmp_path, name, codec, pixel_format):
    frames = [np.zeros_like(drawing()), drawing(), np.roll(drawing(), 8, axis=0)]
    if codec:
        options = {"auto-alt-ref": "0", "crf": "4", "b": "2M"} if name == "a.webm" else {}
        rgba = [av.VideoFrame.from_ndarray(pixels, "rgba") for pixels in frames]
        write_frames(tmp_path / name, rgba, codec, pixel_format, options)
    else:
        write_animation(tmp_path / name, frames, 100)
    for number, pixels in enumerate(frames):
        assert np.abs(shown(tmp_path / name, number / 10) - on(255, pixels)).mean() < 2


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_an_alpha_channel_that_hides_nothing_changes_no_colour(tmp_path, codec):
    frames = [av.VideoFrame.from_ndarray(np.full((64, 1280, 4), (*PATCHES[1], 255), np.uint8), "rgba")]
    plain, with_alpha = (
        shown(
            write_frames(
                tmp_path / "a.webm", frames, codec, layout, {"auto-alt-ref": "0", "crf": "4", "b": "2M"}
            )
        )
        for layout in ("yuv420p", "yuva420p")
    )
    assert np.abs(plain - with_alpha).max() <= 2


def test_an_unused_fourth_byte_is_not_transparency(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((48, 64, 4), (10, 20, 30, 0), np.uint8), "bgra")
    assert (shown(write_frames(tmp_path / "a.avi", [frame], "rawvideo", "bgra")) == (30, 20, 10)).all()
