import json

import pytest

from sd_seg_training.evaluation import cost
from sd_seg_training.reproduction.reproduce import tabulate
from sd_seg_training.reproduction.studies import PAPER_SIZE, load_study
from support.commands import ROOT, sd_seg_train


def test_the_studies_networks_cost_what_the_papers_do():
    studies = map(load_study, ("decoders", "modifications", "scaling", "sizes"))
    for run in {run.architecture: run for study in studies for run in study.runs}.values():
        network = run.architecture.build(11)
        assert cost.parameters(network) / 1e6 == pytest.approx(run.paper["parameters"], abs=0.005)
        if run.name in ("baseline", "lite"):
            assert cost.gflops(network, PAPER_SIZE) == pytest.approx(run.paper["gflops"], rel=0.08)


def test_a_tiny_study_runs_through_and_skips_what_is_done(capsys, toy_data, tmp_path):
    (tmp_path / "tiny.yaml").write_text("batch_size: 2\ncrop_size: 64\noptimiser: rmsprop\n")
    study = ("reproduce", "bayesian", "--data", toy_data, "-o", tmp_path / "runs", "--every", 3)
    study += ("--recipe", tmp_path / "tiny.yaml", "--passes", 2, "--only", "deterministic")
    assert "take about 0:" in sd_seg_train(capsys, *study, "--steps", 2, "--estimate").err
    assert not (tmp_path / "runs").exists()
    assert sd_seg_train(capsys, *study, "--steps", 2).status == 0

    more = sd_seg_train(capsys, *study, "--steps", 2, "--only", "both-0.3")
    assert "1 of 2 runs are done" in more.err and "running deterministic" not in more.err
    result = json.loads((tmp_path / "runs/both-0.3-seed0/result.json").read_text())
    assert (result["run"]["dropout"], result["run"]["stochastic_depth"]) == (0.3, 0.3)
    rows = {line.split()[1]: line for line in more.out.splitlines() if line.startswith("| ")}
    assert f"{result['stochastic']['ece']:.2f} (0.27)" in rows["both-0.3"]
    assert "tiny, 2 steps" in rows["deterministic"] and "not run" in rows["sd-0.3"]
    assert (tmp_path / "runs/bayesian.md").read_text().strip() == more.out.strip()

    assert "steps: 2, now 3" in sd_seg_train(capsys, *study, "--steps", 3).err
    assert "no run 'nothing'" in sd_seg_train(capsys, *study, "--only", "nothing").err


@pytest.mark.parametrize(
    ("study", "folder"), [("bayesian", "standard_split"), ("sizes", "authors_split")]
)
def test_the_manuals_tables_are_those_of_the_committed_results(study, folder):
    manual = (ROOT / "docs/reproduction.md").read_text().splitlines()
    table = tabulate(load_study(study), ROOT / "docs/results" / folder)
    rows = [line.split("|")[1:-1] for line in table.splitlines() if " steps, " in line]
    assert rows
    for name, _budget, *figures in rows:
        assert f"| {' | '.join(cell.strip() for cell in (name, *figures))} |" in manual
