import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazed.cli.main import main
from simulation.drawn_eye import DrawnEye
from simulation.scenes import write_video

EYES = [DrawnEye(x=80), DrawnEye(x=82), DrawnEye().closed(), DrawnEye(x=100)]


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder; give its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr("sys.argv", ["gazed", "detect", *words])
        return main(), "".join(capsys.readouterr())

    return run


@pytest.fixture
def video(tmp_path):
    frames = [cv2.cvtColor(eye.draw(), cv2.COLOR_GRAY2BGR) for eye in EYES]
    return write_video(tmp_path / "eye.avi", frames, 25)


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text("utf-8").splitlines())]


def numbers(path, name):
    return [float(cell) if cell else None for cell in column(path, name)]


@pytest.mark.parametrize("annotated", ["seen.avi", "new folder/seen.mp4"])
def test_a_video_gives_a_row_and_a_picture_for_each_frame(detect, video, annotated):
    code, said = detect("eye.avi", "--video", annotated)
    assert (code, "3 of 4 frames" in said) == (0, True)
    assert numbers("eye-pupil.csv", "t") == [0, 0.04, 0.08, 0.12]
    assert numbers("eye-pupil.csv", "x") == pytest.approx([80, 82, None, 100], abs=0.3)
    result = cv2.VideoCapture(annotated)
    assert result.get(cv2.CAP_PROP_FRAME_COUNT) == 4
    around_pupil = result.read()[1][70:110, 60:100].astype(int)
    assert (around_pupil[..., 1] - around_pupil[..., 2]).max() > 50


def test_a_folder_is_read_in_numeric_order_whatever_the_formats(detect, tmp_path):
    folder = tmp_path / "eyes"
    folder.mkdir()
    images = {
        "=ø 2.PNG": DrawnEye(x=70).draw().astype(np.uint16) * 4,
        "=ø 9.jpg": cv2.cvtColor(DrawnEye(x=90, size=(320, 240)).draw(), cv2.COLOR_GRAY2BGR),
        "=ø 10.tif": DrawnEye(x=110).draw(),
    }
    for name, image in images.items():
        cv2.imencode(Path(name).suffix, image)[1].tofile(folder / name)
    for clutter in ("._=ø 2.PNG", "notes.txt"):
        (folder / clutter).write_text("no image")
    assert detect("eyes", "--csv", "out.csv", "--video", "out.avi")[0] == 0
    assert column("out.csv", "file") == [f"./{name}" for name in images]
    assert numbers("out.csv", "x") == pytest.approx([70, 90, 110], abs=0.3)
    assert cv2.VideoCapture("out.avi").get(cv2.CAP_PROP_FRAME_COUNT) == 3


def test_a_bare_stream_is_given_no_times(detect):
    Path("eye.mjpeg").write_bytes(b"".join(cv2.imencode(".jpg", eye.draw())[1] for eye in EYES))
    code, said = detect("eye.mjpeg")
    assert (code, "have no times" in said) == (0, True)
    assert numbers("eye-pupil.csv", "t") == [None] * 4


def test_files_are_replaced_only_on_request(detect, video):
    Path("eye-pupil.csv").write_text("mine")
    assert "--force" in detect("eye.avi")[1]
    assert Path("eye-pupil.csv").read_text() == "mine"
    assert detect("eye.avi", "--force")[0] == 0
    assert len(column("eye-pupil.csv", "frame")) == 4


def test_a_video_that_was_cut_short_is_reported(detect, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    assert "claims 4 frames" in detect("eye.avi")[1]


def test_a_damaged_frame_of_a_video_keeps_its_row_and_is_named(detect, video):
    data = bytearray(video.read_bytes())
    second = data.index(b"\xff\xd8\xff", data.index(b"\xff\xd8\xff") + 1)
    data[second - 8 : second + 300] = bytes(308)
    video.write_bytes(data)
    assert "starting with frame 1." in detect("eye.avi", "--video", "seen.avi")[1]
    assert numbers("eye-pupil.csv", "t") == [0, 0.04, 0.08, 0.12]
    assert numbers("eye-pupil.csv", "x") == pytest.approx([80, None, None, 100], abs=0.3)
    assert numbers("eye-pupil.csv", "damaged") == [0, 1, 0, 0]
    assert cv2.VideoCapture("seen.avi").get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_a_damaged_image_of_a_folder_costs_only_itself(detect):
    Path("eyes").mkdir()
    jpeg = cv2.imencode(".jpg", EYES[0].draw())[1].tobytes()
    for n, data in enumerate([b"", jpeg[:1000] + jpeg[1500:], b"no image", jpeg]):
        Path(f"eyes/{n}.jpg").write_bytes(data)
    assert "cost 3 of the frames" in detect("eyes")[1]
    assert column("eyes-pupil.csv", "file") == [f"{n}.jpg" for n in range(4)]
    assert numbers("eyes-pupil.csv", "x") == pytest.approx([None, None, None, 80], abs=0.3)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.avi", "no file or folder"),
        (". --csv out.csv", "holds no images"),
        ("broken/notes.doc", "text that gazed does not know"),
        ("broken/2.png --video out.avi", "2.png as an image"),
        ("eye.avi --video out.gif", ".avi or .mp4"),
        ("eye.avi --video eye.avi --force", "names of their own"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(detect, video, tmp_path, words, cause):
    Path("broken").mkdir()
    cv2.imwrite("broken/1.png", EYES[0].draw())
    Path("broken/2.png").touch()
    Path("broken/notes.doc").write_text("no video")
    code, said = detect(*words.split())
    assert (code, cause in said) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "eye.avi"]


def test_reflections_are_written(detect):
    cv2.imwrite("lit.png", DrawnEye(x=90, y=80, glint=0.4 - 0.2j).draw())
    assert detect("lit.png")[0] == 0
    found = [numbers("lit-pupil.csv", f"eye_glint{name}")[0] for name in ("1_x", "1_y", "8_x")]
    assert found == pytest.approx([96, 77, None], abs=0.2)
