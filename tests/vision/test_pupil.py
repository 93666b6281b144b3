from dataclasses import replace

import cv2
import numpy as np
import pytest

from gazed import GazedError, PupilDetector
from gazed.vision import pupil_outline
from gazed.vision.pupil_image import sample
from simulation.drawn_eye import DrawnEye, in_shadow, only_noise, random_eye, rodent_eye

EYE = DrawnEye()
CLOSED = EYE.closed()


def miss_px(pupil, eye):
    return np.hypot(pupil.x - eye.x, pupil.y - eye.y) if pupil else np.inf


@pytest.mark.parametrize("seed", range(40))
def test_any_clear_eye_is_measured_to_a_fraction_of_a_pixel(seed):
    eye = random_eye(seed)
    pupil = PupilDetector()(eye.draw(seed))
    assert miss_px(pupil, eye) < max(0.8, eye.major / 70)
    assert pupil.axes == pytest.approx((eye.major, eye.minor), abs=max(2, eye.major / 25))
    if eye.major - eye.minor > 6:
        assert abs((pupil.angle_deg - eye.angle_deg + 90) % 180 - 90) < 6


def test_a_drift_of_tenths_of_a_pixel_is_followed_without_lag_or_steps():
    detect = PupilDetector()
    eyes = [replace(EYE, x=90 + n / 10) for n in range(60)]
    misses = [miss_px(detect(eye.draw(n)), eye) for n, eye in enumerate(eyes)]
    assert max(misses) < 0.15


def test_a_changing_size_is_followed():
    detect = PupilDetector()
    for major in np.linspace(20, 44, 40):
        pupil = detect(replace(EYE, major=major, minor=major, iris_ratio=80 / major).draw())
        # The edge is placed on the dark side of its blur, which makes every size as much too short.
        assert pupil.major == pytest.approx(major - 0.9, abs=0.6)


@pytest.mark.parametrize("jump_px", [3, 8, 14, 20, 28, 36, 45])
def test_the_frame_after_a_saccade_is_right(jump_px):
    detect = PupilDetector()
    for turn in np.arange(6):
        landed = replace(EYE, x=EYE.x + jump_px * np.cos(turn), y=EYE.y + jump_px * np.sin(turn))
        for eye in (EYE, landed):
            assert miss_px(detect(eye.draw()), eye) < 0.4


@pytest.mark.parametrize(
    ("changes", "limit_px"),
    [
        pytest.param({"lid": 0.6}, 1.5, id="lid over the top"),
        pytest.param({"glint": 1}, 0.4, id="glint on the edge"),
        pytest.param({"shades": (140, 152, 200, 190)}, 0.6, id="faint"),
        pytest.param({"shades": (4, 16, 35, 28), "noise": 1}, 0.5, id="underexposed"),
        pytest.param({"shades": (90, 200, 400, 350)}, 0.4, id="overexposed"),
        pytest.param({"vignette": 1.0}, 0.4, id="corners darker than the pupil"),
        pytest.param({"blur_px": 3}, 0.4, id="out of focus"),
        pytest.param({"noise": 15}, 1.0, id="noisy"),
        pytest.param({"minor": 14}, 0.4, id="seen from the side"),
        pytest.param({"major": 7, "minor": 7, "iris_ratio": 5, "lid": 4}, 0.4, id="tiny"),
        pytest.param({"major": 120, "minor": 110, "iris_ratio": 1.5}, 1.0, id="huge"),
        pytest.param({"x": 17}, 0.6, id="at the border"),
    ],
)
def test_hard_eyes(changes, limit_px):
    eye = replace(EYE, **changes)
    assert miss_px(PupilDetector()(eye.draw()), eye) < limit_px


def test_confidence_falls_as_the_lid_comes_down():
    clear, half_hidden = (PupilDetector()(replace(EYE, lid=lid).draw()) for lid in (2, 0.5))
    assert 0.6 <= half_hidden.confidence < clear.confidence <= 1
    assert clear.confidence > 0.95


def test_a_blink_gives_none_and_the_first_open_frame_is_right():
    detect, reopened = PupilDetector(), replace(EYE, x=70, y=100)
    assert detect(EYE.draw())
    assert [detect(CLOSED.draw(seed)) for seed in range(20)] == [None] * 20
    assert miss_px(detect(reopened.draw()), reopened) < 0.3


@pytest.mark.parametrize(
    "changes",
    [{"shades": (110, 170, 250, 230)}, {"size": (640, 480), "major": 80, "minor": 70, "x": 300}],
    ids=["exposure", "frame size"],
)
def test_the_camera_may_change_between_frames(changes):
    detect, changed = PupilDetector(), replace(EYE, **changes)
    assert detect(EYE.draw())
    assert miss_px(detect(changed.draw()), changed) < 0.6


@pytest.mark.parametrize("seed", range(12))
def test_closed_eyes_and_noise_give_none(seed):
    eye = random_eye(seed)
    noise = np.random.default_rng(seed).normal(100, 1 + 4 * seed, eye.size).clip(0, 255)
    assert PupilDetector()(eye.closed().draw(seed)) is None
    assert PupilDetector()(noise.astype(np.uint8)) is None


def lamp_off(seed):
    """The eye's ghost, a grey level or two deep, in noise that compression has smoothed."""
    ghost = 8 + EYE.draw(seed) / 150 + np.random.default_rng(seed).normal(0, seed % 3, EYE.size)
    jpeg = cv2.imencode(
        ".jpg", ghost.round().clip(0).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60]
    )[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("frames_before", [0, 3])
def test_dark_frames_give_none_and_teach_nothing(frames_before):
    detect, undisturbed = PupilDetector(), PupilDetector()
    for seed in range(frames_before):
        assert detect(EYE.draw(seed)) == undisturbed(EYE.draw(seed))
    assert [detect(lamp_off(seed)) for seed in range(15)] == [None] * 15
    for eye in (replace(EYE, x=EYE.x + n, lid=0.6) for n in range(5)):
        assert detect(eye.draw())[:2] == pytest.approx(undisturbed(eye.draw())[:2], abs=0.3)


@pytest.mark.parametrize("frames_before", [0, 3])
def test_noise_with_the_lamp_off_gives_none(frames_before):
    detect = PupilDetector()
    for seed in range(frames_before):
        assert detect(EYE.draw(seed))
    assert [detect(only_noise(EYE.size, seed)) for seed in range(60)] == [None] * 60


def test_a_hollow_in_the_shadow_beside_an_eye_is_no_pupil():
    for seed in range(20):
        shut, wide = (
            in_shadow(eye.draw(seed), complex(EYE.x, EYE.y), 40, seed) for eye in (CLOSED, EYE)
        )
        assert PupilDetector()(shut) is None
        assert miss_px(PupilDetector()(wide), EYE) < 0.5


def test_a_pupil_that_was_learnt_in_dim_light_is_not_too_pale_in_full_light():
    detect, eye = PupilDetector(), replace(EYE, shades=(100, 130, 200, 180), lid=0.6)
    assert detect(eye.draw() // 4)
    assert detect(eye.draw()).confidence >= PupilDetector()(eye.draw()).confidence - 0.05


def test_most_faint_pupils_in_dark_eyes_are_found():
    misses = []
    for image, centre, _ in map(rodent_eye, range(30)):
        if pupil := PupilDetector()(image):
            misses.append(abs(complex(pupil.x, pupil.y) - centre))
    assert sum(miss < 5 for miss in misses) >= 20
    assert sum(miss >= 5 for miss in misses) <= 2


def test_a_closed_eye_costs_only_a_few_fits(monkeypatch):
    detect, fit, fits = PupilDetector(), pupil_outline.fit_ellipse, []
    detect(EYE.draw())
    monkeypatch.setattr(pupil_outline, "fit_ellipse", lambda *edge: fits.append(1) or fit(*edge))
    for seed in range(10):
        fits.clear()
        assert detect(CLOSED.draw(seed)) is None
        assert 0 < len(fits) <= 5


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (16, 16), (23, 8192), (4000, 16), (150, 160)])
@pytest.mark.parametrize("shade", [0, 128, 255])
def test_blank_frames_of_any_shape_give_none(shape, shade):
    assert PupilDetector()(np.full(shape, shade, np.uint8)) is None


def test_every_opencv_interpolates_to_a_32nd_of_a_pixel():
    ramp, x = np.array([[0, 128]], np.uint8), np.linspace(0, 1, 50)[None]
    assert sample(ramp, x).tolist() == (4 * np.rint(32 * x)).tolist()


def test_a_read_only_flipped_view_is_measured_and_left_alone():
    image = EYE.draw()
    image.flags.writeable = False
    assert miss_px(PupilDetector()(image[:, ::-1]), replace(EYE, x=191 - EYE.x)) < 0.2


@pytest.mark.parametrize(
    "image",
    [None, np.zeros((50, 50, 3), np.uint8), np.zeros((50, 50)), np.zeros((20, 9000), np.uint8)],
)
def test_other_kinds_of_image_are_refused(image):
    with pytest.raises(GazedError, match="pupil detector needs"):
        PupilDetector()(image)


def test_a_shut_eye_is_seldom_searched_and_is_found_as_soon_as_it_opens(monkeypatch):
    detect, find, searches = PupilDetector(), PupilDetector._find, []
    monkeypatch.setattr(PupilDetector, "_find", lambda *both: searches.append(1) or find(*both))
    shut, random = CLOSED.draw(), np.random.default_rng(0)
    assert detect(EYE.draw())
    for _ in range(40):
        assert not detect(cv2.add(shut, random.integers(0, 6, shut.shape, np.uint8)))
    assert 3 < len(searches) < 10
    assert miss_px(detect(EYE.draw()), EYE) < 0.5
