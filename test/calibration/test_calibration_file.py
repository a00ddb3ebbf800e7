import numpy as np
import pytest
import yaml

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.novelty import SHRINKAGE, Familiarity


def test_auto_takes_the_calibrations_model_and_another_is_refused(site, sprint):
    assert Segmenter(calibration=site).model.fingerprint == sprint.model.fingerprint
    with pytest.raises(InputError, match=r"made for the model sprint-\d+ .* not for lite-"):
        Segmenter("lite", calibration=site)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"# Halle 3, Straße\n{text}\n\n".encode(),
    ],
)
def test_it_reads_the_same_as_editors_save_it(site, tmp_path, save):
    (tmp_path / "saved.yaml").write_bytes(save(site.read_text()))
    assert Calibration.load(tmp_path / "saved.yaml").as_dict() == yaml.safe_load(site.read_text())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda d: d.update(format_version=2), "upgrade sd_seg_ros"),
        (lambda d: d.pop("familiarity"), "lacks 'familiarity'"),
        (lambda d: d["thresholds"].pop("novelty"), "novelty is missing"),
        (lambda d: d["thresholds"].update(novelty=float("nan")), "novelty must be"),
        (lambda d: d["thresholds"].update(novelty="1,5"), "got '1,5'"),
        (lambda d: d["factors_by_passes"].update({4: [1, float("inf")]}), "numbers above 0"),
        (lambda d: d["familiarity"].update(axes=d["familiarity"]["axes"][:160]), "cut short"),
        (lambda d: d["familiarity"].update(other_variance=""), "cut short"),
    ],
)
def test_a_damaged_file_names_the_damage(site, tmp_path, spoil, cause):
    values = yaml.safe_load(site.read_text())
    spoil(values)
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(values))
    with pytest.raises(InputError, match=f"bad.yaml.*{cause}"):
        Calibration.load(tmp_path / "bad.yaml")


def test_novelty_is_the_mahalanobis_distance_under_the_shrunk_covariance():
    random = np.random.default_rng(0)
    features = random.normal(size=(30, 8)) @ random.normal(size=(8, 100))
    fitted, queries = Familiarity.fit(features), random.normal(size=(5, 100))
    z = (queries - features.mean(0)) / fitted.scale
    covariance = np.cov(features / fitted.scale, rowvar=False, bias=True)
    shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * np.eye(100)
    expected = np.sqrt((z * np.linalg.solve(shrunk, z.T).T).mean(1))
    np.testing.assert_allclose(fitted.distance(queries), expected, rtol=1e-4)


@pytest.mark.parametrize("count", [20, 150])  # features: fewer and more than the axes
def test_a_wary_distance_mixes_in_fishers_discriminants(count):
    random = np.random.default_rng(0)
    features = random.normal(size=(60, 8)) @ random.normal(size=(8, count))
    plain, shifts, queries = Familiarity.fit(features), *random.normal(size=(2, 3, count))
    covariance = np.cov(features / plain.scale, rowvar=False, bias=True)
    shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * np.eye(count)
    directions = np.linalg.solve(shrunk, (shifts / plain.scale).T)
    variances = np.diag(directions.T @ shrunk @ directions)
    along = ((queries - plain.mean) / plain.scale @ directions) ** 2 / variances
    expected = np.sqrt(0.3 * plain.distance(queries) ** 2 + 0.7 * along.mean(1))
    np.testing.assert_allclose(plain.wary_of(shifts, 0.7).distance(queries), expected, rtol=1e-4)
