import csv
from pathlib import Path

from simulation.recordings import write_calibration_table


def test_study_ranks_mappers_and_counts_rejections(gazed, tmp_path):
    for seed in range(3):
        write_calibration_table(tmp_path / f"={seed}.csv", seed)
    Path("notes.csv").write_text("name,age\n")
    options = "--mappers linear quadratic-paper cubic --points 5 --layouts 4 --jobs 2"
    status, text, errors = gazed("study", ".", *options.split())
    assert status == 0
    assert "3 recording(s), 45 models" in text
    assert "left out notes.csv" in errors
    trials = list(csv.DictReader(Path("study.csv").read_text().splitlines()))
    full = {row["mapper"]: float(row["e_deg"]) for row in trials if row["targets"] == "13"}
    assert full["cubic"] < full["quadratic-paper"] < full["linear"]
    assert ("cubic", "5") in {(r["mapper"], r["targets"]) for r in trials if r["rejected"] == "1"}
    assert not any(row["file"].startswith("=") for row in trials)
    assert Path("study.png").read_bytes().startswith(b"\x89PNG")
