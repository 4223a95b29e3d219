import numpy as np
import pytest

import wam


def test_with_noise_it_beats_the_simple_baselines_and_its_own_conditioning(swarm, records):
    result = wam.evaluate(swarm, records[16:])
    assert result.mse() < 0.8 * result.mse("conditioning alone")
    assert result.mse() < 0.3 * min(result.mse("last sample"), result.mse("straight line"))
    assert 0.92 < result.coverage < 0.98
    assert result.detected("fault") == 1


def test_it_is_saved_and_streams_causally(swarm, records, tmp_path):
    swarm.save(tmp_path / "model.h5")
    loaded, values = wam.load_monitor(tmp_path / "model.h5"), swarm.conform(records[20]).values
    stepped = [loaded.step(sample).table for sample in values[:150]]
    np.testing.assert_allclose(stepped, swarm.predict(values).table[:150], rtol=1e-9, atol=1e-15)


def walk(values):
    names = tuple(f"dw_{k}" for k in range(values.shape[1]))
    return wam.Recording("walk", 50.0, np.arange(len(values)) / 50, names, values)


def test_offsets_and_idle_channels_do_no_harm():
    waves = np.sin(np.arange(1500)[:, None] * [[0.05, 0.13]]) + 0.01 * np.random.default_rng(
        0
    ).standard_normal((1500, 2))
    record = walk(np.column_stack([60 + 0.01 * waves, np.full(1500, 3.0), np.full(1500, np.nan)]))
    monitor = wam.train(record.part(0, 1000), recipe="swarm", iterations=20)
    errors = wam.evaluate(monitor, record.part(1000)).errors
    assert (errors["monitor"].mse[:2] < 0.3 * errors["last sample"].mse[:2]).all()
    assert errors["monitor"].mse[2] == pytest.approx(0, abs=1e-20)


def test_a_network_that_adds_nothing_is_dropped():
    record = walk(np.random.default_rng(0).standard_normal((400, 12)).cumsum(axis=0))
    monitor = wam.train(record, recipe="swarm", iterations=20)
    assert "adds nothing" in monitor.summary
    assert not monitor.predictor.network.C.any()


def test_the_main_job_tells_both_stories(tmp_path):
    result = wam.run(folder=tmp_path, count=9, seed=2)
    paper, swarm, _, default = result.verdicts
    assert "loses to the last sample" in paper and "beats the last sample" in swarm
    assert "6 records of kundur-mixed" in default and result.evaluation.delays
    page = result.report.read_text(encoding="utf-8")
    assert page.index("Verdict</h2>") < page.index("<img") < page.index("<table")
    assert all("trained on" in table.header for table in result.tables)
    kinds = [wam.load_monitor(tmp_path / f"{name}model.h5").kind for name in ("", "paper-", "swarm-")]
    assert kinds == ["default", "paper", "swarm"]


def test_the_main_job_keeps_stable_records_unseen_among_unstable_ones(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        'case="kundur"\ncount=20\nduration=5\n[prbs]\n[events.fault]\nbuses=[6,7]\nduration=[0.1,0.6]'
    )
    statuses = wam.run(study, tmp_path).evaluation.statuses
    assert 0 < statuses["ok"] < statuses["lost_synchronism"]


def test_one_glitch_in_training_does_not_spoil_its_channel():
    t, noise = np.arange(2000)[:, None], 1e-3 * np.random.default_rng(0).standard_normal((2000, 4))
    waves = np.sin(t * [0.05, 0.13, 0.07, 0.09]) + np.sin(t * [0.11, 0.03, 0.02, 0.04]) + noise
    waves[500:503, 0] += 30
    record = walk(waves)
    monitor = wam.train(record.part(0, 1500), recipe="swarm", iterations=20)
    errors = wam.evaluate(monitor, record.part(1500)).errors
    assert (errors["monitor"].mse < errors["straight line"].mse).all()


def test_one_loud_stretch_does_not_decide_the_fit():
    rng = np.random.default_rng(0)
    level = np.cumsum(0.05 * rng.standard_normal((4000, 1)), axis=0) + rng.standard_normal((4000, 1))
    level[500:900, 0] += 1000 * np.hanning(400) * np.sin(0.25 * np.arange(400))
    record = walk(level)
    result = wam.evaluate(wam.train(record.part(0, 3000), recipe="swarm", iterations=20), record.part(3000))
    assert result.mse() < 0.8 * result.mse("last sample")
