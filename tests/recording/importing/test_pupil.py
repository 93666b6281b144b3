import gzip
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pytest

from gazed.formats.recording import Recording
from gazed.session.facts import Collected
from simulation.rig import GRID
from simulation.standins import pupil_datum
from tests.recording.importing.command_line import configure, imported, miss, write_targets

SIZE = np.array([1280, 720])
MATRIX = np.array([[800, 0, 630], [0, 790, 365], [0, 0, 1.0]])
DISTORTION = np.array([-0.14, 0.02, -0.02, 0.01])


def place(t):
    return np.array(GRID[int(t) % 9])


def data(start, end, clock_s):
    """Both eyes at 30 Hz, going round the grid. The left one's data arrive late."""
    return [
        msgpack.unpackb(pupil_datum(eye, clock_s + t, (0.3 + 0.3 * place(t)).tolist())[1])
        for n in range(30 * start, 30 * end)
        for eye, t in ((0, n / 30 + 0.02), (1, n / 30 + 0.005))
    ]


def procedure(start, clock_s):
    markers = []
    for t in (start + n // 6 + 0.3 + n % 6 / 10 for n in range(54)):
        direction = ((place(t) * SIZE - 0.5) - MATRIX[:2, 2]) / MATRIX.diagonal()[:2]
        x, y = cv2.fisheye.distortPoints(direction[None, None], MATRIX, DISTORTION)[0, 0].tolist()
        seen = {"screen_pos": [x, y], "norm_pos": [x / 1280, 1 - y / 720]}
        markers.append(seen | {"timestamp": clock_s + t})
    return {"ref_list": markers, "pupil_list": data(start, start + 9, clock_s)}


def write(name, bodies):
    (path := Path("rec", f"{name}.pldata")).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(msgpack.packb([b["topic"], msgpack.packb(b)]) for b in bodies))
    np.save(f"rec/{name}_timestamps.npy", [body.get("timestamp", 0) for body in bodies])


def notify(subject, **keys):
    return {"topic": f"notify.{subject}", "subject": subject} | keys


def write_lens():
    lens = {"camera_matrix": MATRIX.tolist(), "dist_coefs": DISTORTION[:, None].tolist()}
    lens |= {"resolution": [1280, 720], "cam_type": "fisheye"}
    other = lens | {"resolution": [640, 480], "cam_type": "radial"}
    entries = {"version": 1, "(640, 480)": other, "(1280, 720)": lens}
    Path("rec/world.intrinsics").write_bytes(msgpack.packb(entries))


@pytest.mark.parametrize(
    ("is_old", "earlier_clock_s"),
    [(False, -500), (True, -500), (False, 9000), (False, 100.001)],
    ids=["3.6", "1.16", "clock set back", "clock set back into the recording"],
)
def test_the_calibration_from_before_a_recording_gives_its_gaze(gazed, is_old, earlier_clock_s):
    pupils, before = data(0, 10, 100), procedure(0, earlier_clock_s)
    calibration = notify("calibration.setup.v2", calib_data=before)
    if is_old:
        pupils = [d | {"topic": f"pupil.{d['id']}", "method": "3d c++"} for d in pupils]
        calibration = notify("calibration.calibration_data", **before)
    write("pupil", pupils)
    write("notify", [calibration, notify("validation.data", **procedure(1, 100))])
    write("annotation", [{"topic": "annotation", "label": "go", "timestamp": 103.5, "t": "own"}])
    write_lens()
    rows, said = imported(gazed, "rec")
    rows = rows[rows["t"] > 100]
    assert rows["t"].tolist() == sorted(datum["timestamp"] for datum in pupils)
    assert set(rows["state"]) == {"ok"}
    rows = rows[rows["t"] % 1 > 0.1]
    assert miss(rows, [place(t - 100) for t in rows["t"]]) < 0.002
    assert "Validation: accuracy 0.0" in said
    recording = Recording("out.xdf")
    assert recording.setup.scene
    (marker,) = recording.about("marker")
    assert (marker["t"], marker["text"], marker["keys"]) == (103.5, "go", {"t": "own"})


def test_five_markers_of_which_one_had_no_pupil_get_advice_that_can_be_followed(gazed):
    def lost_at_the_centre(datum):
        return datum | {"confidence": 0.0} if 104 <= datum["timestamp"] < 105 else datum

    pupils = list(map(lost_at_the_centre, data(0, 9, 100)))
    five = [each for each in procedure(0, 100)["ref_list"] if int(each["timestamp"]) % 2 == 0]
    lists = {"ref_list": five, "pupil_list": pupils}
    write("pupil", pupils)
    write("notify", [notify("calibration.setup.v2", calib_data=lists)])
    write_lens()
    status, _, errors = gazed("import", "rec")
    assert (status, 'mapper = "linear"' in errors) == (1, True)
    linear = configure('[calibration]\nmapper = "linear"', device="pupil-core")
    assert gazed("import", "rec", *linear, "--force")[0] == 0


def test_a_calibration_in_virtual_reality_is_named_as_not_read(gazed):
    write("pupil", data(0, 2, 100))
    lists = {"ref_list": [{"mm_pos": [0, 0, 2000], "timestamp": 100.5}], "pupil_list": []}
    write("notify", [notify("calibration.setup.v2", calib_data=lists)])
    _, said = imported(gazed, "rec")
    assert ("virtual reality" in said, "damaged" in said) == (True, False)


def test_the_time_before_a_recording_began_is_a_pause(gazed):
    write("pupil", data(0, 10, 7300))
    write("notify", [notify("calibration.setup.v2", calib_data=procedure(0, 100))])
    write_lens()
    imported(gazed, "rec")
    assert Recording("out.xdf").pauses == [pytest.approx((99, 7300), abs=0.01)]
    assert gazed("export", "out.xdf", "--bids", "set", "--subject", "1", "--task", "a")[0] == 0
    physio = next(Path("set").rglob("*eye1_physio.tsv.gz"))
    assert gzip.decompress(physio.read_bytes()).count(b"\n") == 300


def test_a_screens_delay_does_not_move_what_the_world_camera_saw(gazed):
    write("pupil", data(0, 10, 100))
    write("notify", [notify("calibration.setup.v2", calib_data=procedure(0, 100))])
    write_lens()
    imported(gazed, "rec", *configure("delay_ms = 80\n", device="pupil-core"))
    (collected,) = (f for f, _ in Recording("out.xdf").moments if isinstance(f, Collected))
    assert collected.path[0][0] == pytest.approx(100.3)


def test_the_clock_that_a_script_sets_at_the_start_is_kept(gazed):
    write("pupil", data(0, 1, 5000) + (kept := data(0, 2, 0)))
    rows, said = imported(gazed, "rec")
    assert rows["t"][60:].tolist() == sorted(datum["timestamp"] for datum in kept)
    assert -1.1 < rows["t"][0] < -0.9
    assert "set back" in said


def test_players_own_detection_is_taken_when_asked_for_or_alone(gazed):
    write("pupil", data(0, 1, 0))
    write("offline_data/offline_pupil", sorted(data(0, 2, 0), key=lambda datum: datum["id"]))
    assert "60 samples" in gazed("import", "rec")[1]
    assert "120 samples" in gazed("import", "rec", "--pupils", "offline", "--force")[1]
    assert "no eye videos" in gazed("import", "rec", "--pupils", "detect", "--force")[2]
    write("pupil", [])
    assert "120 samples" in gazed("import", "rec", "--force")[1]


@pytest.mark.parametrize("in_recording", [False, True])
def test_players_export_of_positions(gazed, in_recording):
    lines = ["pupil_timestamp,world_index,eye_id,confidence,norm_pos_x,norm_pos_y,diameter,method"]
    for d in data(0, 9, 0):
        lines.append("{timestamp},0,{id},0.9,{norm_pos[0]},{norm_pos[1]},40,2d c++".format(**d))
        lines.append("{timestamp},0,{id},0.9,0.5,0.5,40,pye3d 0.3.0 real-time".format(**d))
    (path := Path("rec/exports/000/pupil_positions.csv")).parent.mkdir(parents=True)
    path.write_text("\n".join(lines))
    if in_recording:
        write("pupil", data(0, 9, 0))
        write("notify", [notify("calibration.setup.v2", calib_data=procedure(0, 0))])
        write_lens()
    options = () if in_recording else (*configure(device="pupil-core"), *write_targets())
    rows, _ = imported(gazed, path, *options)
    assert len(rows) == 540
    rows = rows[(rows["t"] % 1 > 0.1) & (rows["t"] > 0.3)]
    assert miss(rows, [place(t) for t in rows["t"]]) < 0.002
