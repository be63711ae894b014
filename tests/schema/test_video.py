import av
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hub
from hub.schema import Video, media, video_files
from hub.schema.video_files import Frames
from tests.schema.media_samples import column, noise, played, stored_files, write_video

KINDS = [
    ("mp4", "libx264"),
    ("mp4", "mpeg4"),
    ("mkv", "libx264"),
    ("webm", "libvpx"),
    ("ts", "libx264"),
    ("mpg", "mpeg2video"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("h264", "libx264"),
]


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4")


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_any_frames_equal_those_of_playing_it_through(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"clip.{suffix}", codec)
    expected, frames = played(path), Frames(path)
    assert len(frames) == 60
    for chosen in [*([number] for number in range(60)), range(60), [59, 3, 3, 31, -1, 0], []]:
        assert_array_equal(frames.read(chosen), expected[list(chosen)])


def test_files_and_arrays_share_a_column(tag, clip):
    array = noise(30, 4, 4, 3)
    ds = column(Video(), clip, array, clip.read_bytes(), None, tag=tag)
    for cell, wanted in zip(ds["x"].compute(), [played(clip), array, played(clip), None], strict=True):
        assert_array_equal(cell, wanted)
    for key in [np.s_[10:20,], np.s_[-1,], np.s_[::-7, 1:3, ..., 0], np.s_[[5, 2],], np.s_[3, 2, 1], np.s_[..., 0]]:
        assert_array_equal(ds[("x", 0, *key)].compute(), played(clip)[key])
        assert_array_equal(ds[("x", 1, *key)].compute(), array[key])
    assert stored_files(ds)[:2] == [clip.read_bytes(), b""]
    with pytest.raises(IndexError, match=r"column 'x', row 0: .*60 frames"):
        ds["x", 0, 60].compute()


@pytest.mark.parametrize("commit", [False, True])
def test_a_range_decodes_little_more_than_itself(tmp_path, monkeypatch, commit):
    ds = hub.Dataset("clips", schema={"x": Video()})
    ds.append({"x": (path := write_video(tmp_path / "long.mp4", count=300))})
    if commit:
        ds.commit()
    decoded, decode = [], video_files._decode
    monkeypatch.setattr(video_files, "_decode", lambda stream: (decoded.append(1) or each for each in decode(stream)))
    assert_array_equal(ds["x", 0, 205:215].compute(), played(path)[205:215])
    assert 10 <= len(decoded) <= 20


def test_a_turned_video_comes_upright(tmp_path):
    path = write_video(tmp_path / "phone.mp4", rotation=90)
    assert_array_equal(Frames(path).read([7])[0], np.rot90(played(path)[7]))


def test_a_cut_file_is_refused(tmp_path, clip):
    streamable = write_video(tmp_path / "fast.mp4", options={"movflags": "faststart"})
    with av.open(str(streamable)) as container:
        between_packets = [packet.pos for packet in container.demux(video=0)][50]
    data = streamable.read_bytes()
    matroska = write_video(tmp_path / "clip.mkv").read_bytes()
    for cut in (matroska[:-2000], clip.read_bytes()[:-2000], data[:-5], data[:between_packets]):
        with pytest.raises(hub.SchemaError, match=r"column 'x', row 0: .*cut short"):
            column(Video(), cut)


def test_a_playlist_leads_nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts")
    lists = {
        "a.ffconcat": "ffconcat version 1.0\nfile other.ts\n",
        "a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\nother.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
        assert len(played(name)) == 60
        for value in (name, text.encode()):
            with pytest.raises(hub.SchemaError, match="not video"):
                column(Video(), value)


def test_too_many_frames_at_once_names_ranges(clip, monkeypatch):
    ds = column(Video(), clip)
    monkeypatch.setattr(video_files, "MAX_DECODED_BYTES", 100_000)
    with pytest.raises(hub.UsageError, match="Read a range"):
        ds["x", 0].compute()
    assert len(ds["x", 0, :5].compute()) == 5


@pytest.mark.parametrize("way", ["cell", "rows", "columns"])
def test_a_mapped_file_is_stored_before_it_can_change(clip, tiny, monkeypatch, way):
    monkeypatch.setattr(media, "MAPPED_BYTES", 1000)
    expected, small = played(clip), noise(1, 2, 2, 3)
    ds = hub.Dataset("clips", schema={"x": Video()})

    def rows():
        yield from ({"x": small}, {"x": clip})
        clip.write_bytes(b"")

    if way == "cell":
        ds.resize(2)
        ds["x", 0], ds["x", 1] = small, clip
    else:
        ds.extend(rows() if way == "rows" else {"x": [small, clip]})
    clip.write_bytes(b"")
    assert_array_equal(ds["x", 1].compute(), expected)


def test_a_process_can_fork_after_its_threads_have_read_frames(clip, run):
    script = """
        import multiprocessing, sys
        from concurrent.futures import ThreadPoolExecutor
        from hub.schema.video_files import Frames

        def read():
            return Frames(sys.argv[1]).read(range(9))

        pool = ThreadPoolExecutor(1)
        pool.submit(read).result(), read()
        child = multiprocessing.get_context("fork").Process(target=read)
        child.start()
        child.join(30)
        print(child.exitcode)
        child.kill()
    """
    assert run(script, clip).stdout.strip() == "0"
