"""Keras objects are checked before any data is read."""

from samples import write


def test_all_mistakes_in_keras_objects_come_at_once(cli):
    text = """\
data: {path: nowhere.csv, target: y}
model:
  layers:
    - {type: Dens, units: 3}
    - {type: Dense, unit: 3}
    - {type: Dense, units: 3, use_bias: "false", activation: rleu}
    - {type: Dropout, rate: 7}
    - Dense
optimizer: adma
metrics: [acuracy]
"""
    message = cli("check", write("c.yaml", text), status=2).err
    for words in (
        "c.yaml:4: model.layers.0.type: there is no layer called 'Dens'. Did you mean 'Dense'",
        "c.yaml:5",
        "Did you mean 'units'",
        "use_bias",
        "Did you mean 'relu'",
        "c.yaml:7",
        "needs the argument 'units'",
        "Did you mean 'Adam'",
        "c.yaml:10",
    ):
        assert words in message
