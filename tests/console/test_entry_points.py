"""`gazed calibrate` and the browser example, run as a user would."""

from playwright.sync_api import expect

from simulation.rig import PATIENCE_S, Daemon, gazed, until
from tests.console.pages import TOKEN, button, calibrating, says


def test_calibrate_opens_the_page_and_prints_both_results(lab, visit):
    with calibrating(lab, "--points", "9", "--mapper", "quadratic", "--paced") as command:
        try:
            url = next(line for line in command.stdout if line.startswith("http")).strip()
            targets = visit(url)
            button(targets, "Start").click()
            while command.poll() is None:
                targets.keyboard.press("Space")
                targets.wait_for_timeout(20)
        finally:
            command.kill()
        printed = command.stdout.read()
    assert command.returncode == 0
    assert "Calibration accepted: quadratic" in printed
    assert "Validation: accuracy 0." in printed


def test_a_refused_calibration_is_a_failure(lab):
    with calibrating(lab, "--no-browser") as command:
        command.stdout.readline()
        lab.calibrate(points=[(0.5, 0.5), (0.6, 0.5)])
        assert command.wait(PATIENCE_S) == 1
        assert "REFUSED" in command.stdout.read()


def test_what_stands_in_the_way_is_named_at_once(lab, tmp_path):
    mistyped = gazed("calibrate", "--address", lab.control, "--mapper", "qadratic")
    with Daemon(tmp_path) as plain:
        pageless = gazed("calibrate", "--address", plain.control)
    assert mistyped.returncode == pageless.returncode == 1
    assert "Did you mean 'quadratic'" in mistyped.stderr
    assert "Add [console]" in pageless.stderr


def test_whoever_is_turned_away_is_told_why(study, visit):
    lab, _, listed, unlisted = study
    for url, words in {
        listed: "token is missing or wrong",
        f"{listed}/?token=wrong": "token is missing or wrong",
        f"{unlisted}/?token={TOKEN}": f"{unlisted} is not in its [console] origins",
    }.items():
        says(visit(url), "#message", words)
    refused = gazed("calibrate", "--address", lab.control, "--no-browser")
    assert (refused.returncode, "--token" in refused.stderr) == (1, True)


def test_the_fade_is_refused_without_a_pupils_size(study, visit):
    lab = study[0]
    refused = gazed("calibrate", "--address", lab.control, "--pupil")
    assert (refused.returncode, "gives the pupil's size" in refused.stderr) == (1, True)
    page = visit(f"{lab.url}/targets?run=pupil&token={TOKEN}")
    says(page, ".notices", "a tracker that gives its size")
    expect(button(page, "Measure pupil shift")).to_have_count(0)


def test_the_example_refuses_another_shape_and_stops_without_a_tracker(study, visit):
    lab, jazz, listed, _ = study
    wide = visit(f"{listed}/?token={TOKEN}", (640, 360))
    button(wide, "Start").click()
    says(wide, "#message", "640 × 360 pixels, but the configured screen is 1280 × 1024")

    page = visit(f"{listed}/?token={TOKEN}")
    button(page, "Start").click()
    until(lab.collecting)
    jazz.paused = True
    try:
        says(page, "#message", "The tracker is not sending samples")
    finally:
        jazz.paused = False
    assert lab.collecting() is None
    until(lambda: lab.client.status()["source"]["connected"])
