"""Where the files of a new table are looked for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from named_files import LINEAR, ROWS, SHADES, save_images, save_table
from samples import assert_same_weights

import dlcli
from dlcli import InputError


def test_a_new_table_reads_its_own_folder_and_the_run_trains_again(cli, bare):
    names = [f"{number}.png" for number in range(ROWS)]
    save_images("train", names)
    save_images("test", names, SHADES[::-1])
    save_table("train.csv", range(ROWS))
    save_table("test.csv", range(ROWS))
    run = dlcli.train({"data": {"path": "train.csv", "target": "y"}} | LINEAR, run_dir="run")
    own = run.predict("train.csv")
    new = run.predict("test.csv")
    assert new.id.tolist() == list(map(str, range(ROWS))) and len(run.predict()) == 6
    np.testing.assert_allclose(new.y_prob_light, own.y_prob_light[::-1], 1e-5)
    with pytest.raises(InputError, match="could be those in"):
        run.predict(pd.DataFrame({"id": [1]}))
    assert run.predict(pd.DataFrame({"id": ["test/0.png"]})).y_prob_light[0] == pytest.approx(new.y_prob_light[0])
    assert_same_weights(dlcli.train("run/config.yaml"), run)
    assert len(dlcli.resume("run", epochs=2).history) == 2
    save_images("train", names[:1], [77])
    assert "has changed" in cli("evaluate", "run", status=2).err


def test_the_training_files_never_stand_in_for_those_of_a_new_table(cli, bare):
    names = [f"{number}.png" for number in range(ROWS)]
    save_images("train", names)
    save_table("train.csv", names)
    run = dlcli.train({"data": {"path": "train.csv", "target": "y"}} | LINEAR, run_dir="run")
    for table in ("test.csv", "sample_submission.csv", "few.csv"):
        save_table(table, names)
    assert "belong to the training table" in cli("predict", "run", "--data", "test.csv", status=2).err
    assert "reading the files in train" in cli("predict", "run", "--data", "few.csv").err
    save_images("holdout", names, SHADES[::-1])
    assert "could be those in train, holdout" in cli("predict", "run", "--data", "few.csv", status=2).err
    expected = run.predict("train.csv").y_prob_light[::-1]
    paths = pd.DataFrame({"id": [str(Path("holdout", name).absolute()) for name in names]})
    for data in ("test.csv", "sample_submission.csv", paths):
        np.testing.assert_allclose(run.predict(data).y_prob_light, expected, 1e-5)
