"""Default settings beside a strong classical baseline, on the same test rows: the mean of three seeds.

The baseline trains on dlcli's training and validation rows together. Usage: quality.py [NAME ...]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DLCLI, data_folder, heading, row, timed, write_config
from sklearn import ensemble, linear_model, metrics, pipeline, preprocessing, svm
from sklearn.feature_extraction.text import TfidfVectorizer

DATA = data_folder()
TABLES = DATA / "tables"
SEEDS = (1, 2, 3)


def boosting(read, target, drop=()):
    def score(run, train, test, measure):
        frame = read()
        y, x = frame[target], frame.drop(columns=[target, *drop])
        x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
        if measure == "r2":
            model = ensemble.HistGradientBoostingRegressor(random_state=0).fit(x.iloc[train], y.iloc[train])
            return metrics.r2_score(y.iloc[test], model.predict(x.iloc[test]))
        model = ensemble.HistGradientBoostingClassifier(random_state=0).fit(x.iloc[train], y.iloc[train])
        chances = model.predict_proba(x.iloc[test])
        return metrics.roc_auc_score(
            y.iloc[test], chances[:, 1] if chances.shape[1] == 2 else chances, multi_class="ovr"
        )

    return score


def csv(name, **options):
    return lambda: pd.read_csv(TABLES / name, **options)


def adult():
    frame = pd.concat([csv(f"adult-{part}.csv", header=None)() for part in ("train", "test")], ignore_index=True)
    frame[14] = frame[14].str.rstrip(".")
    return frame


def bikes():
    frame = csv("bikeshare.csv", parse_dates=["datetime"])()
    time = frame.pop("datetime").dt
    return frame.assign(year=time.year, month=time.month, weekday=time.day_of_week, hour=time.hour)


def tfidf(run, train, test, measure):
    frame = pd.concat(
        [pd.read_csv(DATA / f"text/banking77-{part}.csv") for part in ("train", "test")], ignore_index=True
    )
    model = pipeline.make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), svm.LinearSVC())
    return model.fit(frame.text[train], frame.category[train]).score(frame.text[test], frame.category[test])


def on_backbone(run, train, test, measure):
    parts = []
    for name in ("grocery", "grocery_test"):
        timed(
            [
                *DLCLI,
                "predict",
                run,
                "--data",
                DATA / "images" / name,
                "--layer",
                "pretrained",
                "--columns",
                "pretrained,label",
                "-o",
                run / f"{name}.npz",
            ]
        )
        parts.append(np.load(run / f"{name}.npz"))
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression(max_iter=1000))
    return model.fit(parts[0]["pretrained"], parts[0]["label"]).score(parts[1]["pretrained"], parts[1]["label"])


def ridge(run, train, test, measure):
    values = csv("daily-min-temperatures.csv")().Temp.to_numpy()
    train, past = train[train >= 30], np.arange(-30, 0)
    model = linear_model.Ridge().fit(values[train[:, None] + past], values[train])
    return metrics.root_mean_squared_error(values[test], model.predict(values[test[:, None] + past]))


def table(name, target, **more):
    return {"path": str(TABLES / name), "target": target, **more}


CASES = {
    "adult": (
        table(
            "adult-train.csv",
            "column_15",
            split={"test": str(TABLES / "adult-test.csv")},
            columns={"column_15": {"rename": {"<=50K.": "<=50K", ">50K.": ">50K"}}},
        ),
        "auc",
        boosting(adult, 14),
    ),
    "housing": (
        table("california-housing.csv", "median_house_value"),
        "r2",
        boosting(csv("california-housing.csv"), "median_house_value"),
    ),
    "telco": (
        table("telco-churn.csv", "Churn"),
        "auc",
        boosting(csv("telco-churn.csv", na_values=" "), "Churn", ["customerID"]),
    ),
    "titanic": (
        table("titanic.csv", "Survived"),
        "auc",
        boosting(csv("titanic.csv"), "Survived", ["PassengerId", "Name", "Ticket"]),
    ),
    "mammography": (table("mammography.csv", "column_7"), "auc", boosting(csv("mammography.csv", header=None), 6)),
    "wine": (table("winequality-red.csv", "quality"), "auc", boosting(csv("winequality-red.csv", sep=";"), "quality")),
    "bikes": (
        table("bikeshare.csv", "count", drop=["casual", "registered"]),
        "r2",
        boosting(bikes, "count", ["casual", "registered"]),
    ),
    "banking77": (
        {
            "path": str(DATA / "text/banking77-train.csv"),
            "target": "category",
            "split": {"test": str(DATA / "text/banking77-test.csv")},
        },
        "accuracy",
        tfidf,
    ),
    "mnist": ({"path": str(DATA / "mnist.npz")}, "accuracy", None),
    "grocery": (
        {"path": str(DATA / "images/grocery"), "split": {"test": str(DATA / "images/grocery_test")}},
        "accuracy",
        on_backbone,
    ),
    "temperatures": (
        table("daily-min-temperatures.csv", "Temp", split={"order": "Date"}, window={"length": 30, "horizon": 1}),
        "rmse",
        ridge,
    ),
}


def main(names):
    heading("Data", "Metric", "dlcli", "Baseline", "Whole command, slowest seed (s)")
    for name in names:
        data, measure, baseline = CASES[name]
        ours, theirs, seconds = [], [], []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                config, run = (
                    write_config(Path(folder) / "config.yaml", {"seed": seed, "data": data}),
                    Path(folder) / "run",
                )
                done = timed([*DLCLI, "train", config, "--run-dir", run, "--json"], env={"DLCLI_CACHE": folder})
                ours.append(next(iter(json.loads(done.output)["metrics"]["test"].values()))[measure])
                seconds.append(done.seconds)
                splits = np.load(run / "splits.npz")
                if baseline:
                    theirs.append(baseline(run, np.r_[splits["train"], splits["validation"]], splits["test"], measure))
        row(name, measure, f"{np.mean(ours):.4f}", f"{np.mean(theirs):.4f}" if theirs else "", max(seconds))


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
