"""A target of two classes: which is positive, and its threshold."""

import pytest
from frames import with_columns
from samples import config
from sklearn import metrics

import dlcli


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [("1", "0", "1"), ("yes", "no", "yes"), ("TRUE", "FALSE", "TRUE"), ("stay", "leave", "leave"), ("a", "b", "b")],
)
def test_the_positive_class_is_the_true_one_or_else_the_rare_one(common, rare, positive):
    assert (
        with_columns(bought=[rare if k % 4 == 0 else common for k in range(301)]).dataset.encoding.targets[0].classes[1]
        == positive
    )


def test_best_f1_is_chosen_on_validation_and_whole_labels_stay_whole(table, cli):
    table.assign(bought=(table.bought == "yes").astype(float)).to_csv("people.csv", index=False)
    run = dlcli.train(config(data={"columns": {"bought": {"threshold": "best_f1"}}, "id": None}))
    said = run.predict(split="validation")
    truth = table.bought[said.row] == "yes"
    best = max(metrics.f1_score(truth, said.bought_prob_1 >= cutoff) for cutoff in said.bought_prob_1)
    assert metrics.f1_score(truth, said.bought) == best
    assert {line.split(",")[1] for line in cli("predict").out.splitlines()[1:]} <= {"0", "1"}
