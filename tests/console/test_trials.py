"""Trials from a browser, through `gazed.js`."""

import pytest

TRIAL = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    document.body.innerHTML =
        '<p id="word" style="position: fixed; inset: 25% 50% 50% 25%; margin: 0">';
    const words = Array.from({ length: 1000 }, (_, n) => (
        { name: `word ${n}`, rect: [n / 1001, 1 / 3, (n + 1) / 1001, 2 / 3] }));
    await tracker.trial(1, { areas: words, condition: "easy" });
    const { area_count } = await tracker.request("status");
    await tracker.areas([tracker.areaOf(document.getElementById("word"))]);
    const { trial, areas } = await tracker.request("report");
    const refusal = await tracker.endTrial({ x: 1 }).catch((error) => error.message);
    await tracker.endTrial({ correct: true });
    return [area_count, trial.variables, areas, refusal];
}"""


def test_a_page_runs_a_trial(lab, visit):
    count, variables, (area,), refusal = visit(f"{lab.url}/static/base.css").evaluate(TRIAL)
    assert (count, variables, area["name"]) == (1000, {"condition": "easy"}, "word")
    assert area["rect"] == pytest.approx([0.25, 0.25, 0.5, 0.5])
    assert "is a column" in refusal and lab.client.status()["trial"] is None


PLACE_OF_A_BOX = """async () => {
    const tracker = new (await import("/static/gazed.js")).Gazed();
    document.body.innerHTML = '<p id="box" style="position: fixed; inset: 10% 60% 60% 10%">';
    box.style.margin = 0;
    return tracker.areaOf(box).rect;
}"""


def test_an_area_is_where_a_pinch_has_put_it(lab, visit):
    page = visit(f"{lab.url}/static/base.css")
    page.context.new_cdp_session(page).send("Emulation.setPageScaleFactor", {"pageScaleFactor": 2})
    assert page.evaluate(PLACE_OF_A_BOX) == pytest.approx([0.2, 0.2, 0.8, 0.8], abs=0.002)


MARKS = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    await tracker.request("mark", { text: "response", rt: NaN });
    const refused = [{ cmd: "undo" }, { t: NaN }].map((keys) => tracker.trial(1, keys));
    return Promise.all(refused.map((each) => each.catch((error) => error.message)));
}"""


def test_nan_is_missing_and_no_key_changes_the_command_or_its_time(lab, visit):
    markers = lab.client.subscribe("marker")
    name, time = visit(f"{lab.url}/static/base.css").evaluate(MARKS)
    _, marker = markers.get()
    assert (marker["text"], marker.get("keys")) == ("response", {"rt": None})
    assert ("named ref or cmd" in name, "not a number" in time) == (True, True)
