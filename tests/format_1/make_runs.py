"""Writes a tiny run of each kind with dlcli 0.1.0, and what that release makes of it.

Run it with a checkout of commit 4da8a38 on the path: PYTHONPATH=CHECKOUT python tests/format_1/make_runs.py [KIND ...]

Each kind's folder gets the made-up data, `run/`, and `expected/`:

    test_split.npz    the predictions for the run's own test split
    new_data.npz      the predictions for all of the data, given anew; for a forecast, the steps ahead
    scores.json       what `evaluate` returns
    resumed/          the weights, the history and `test_split.npz` after `resume` has trained epoch 3

`cells/` and `mixed/` are also by 0.1.0, but not by this script.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import yaml
from PIL import Image

import dlcli

HERE = Path(__file__).resolve().parent
EPOCHS = 2
SIDE = 8  # of every image, in pixels
KINDS_WITH_ONNX = ("table", "forecast")
DELETED_PRESET = "/deleted/preset"  # a run knows its backbone by the absolute path that it came from
LEFT_OUT = ("report.html", "plots", "model.keras", "*.log", "*.lock", ".lock")  # nothing reads these back

DENSE = {"type": "Dense", "name": "hidden", "units": 4, "activation": "tanh"}
CONV = {"type": "Conv2D", "filters": 2, "kernel_size": 3, "padding": "same", "activation": "tanh"}
DROPOUT = {"type": "Dropout", "rate": 0.2}
OWN_CODE = '''"""A layer and a loss of the user's own."""

import keras


class Gate(keras.layers.Layer):
    """One projection of the input, let through as far as another allows."""

    def __init__(self, width):
        super().__init__()
        self.value = keras.layers.Dense(width)
        self.gate = keras.layers.Dense(width, activation="sigmoid")

    def call(self, x):
        return self.value(x) * self.gate(x)


def soft_error(y_true, y_pred):
    return keras.ops.mean(keras.ops.sqrt(1 + keras.ops.square(y_true - y_pred)), axis=-1)
'''


def write_customers(rng, columns, rows=60):
    age = rng.normal(40, 12, rows).round(1)
    city = rng.choice(["Oslo", "Lima", "Zürich", "Pune"], rows)
    score = (age - 40) / 12 + (city == "Lima") + rng.normal(0, 0.5, rows)
    customers = {
        "id": [f"{number:03}" for number in range(rows)],
        "age": np.where(rng.random(rows) < 0.1, np.nan, age),
        "visits": rng.poisson(20, rows),
        "city": city,
        "joined": np.datetime64("2024-01-01") + rng.integers(700, size=rows),
        "weight": rng.choice([0.5, 1, 3], rows),
        "bought": np.where(score > 0.6, "yes", "no"),
        "tier": np.array(["low", "middle", "high"])[np.digitize(score, [-0.3, 0.9])],
        "spend": (200 + 40 * score).round(2),
    }
    pd.DataFrame(customers)[columns].to_csv("rows.csv", index=False)


def write_reviews(rng, columns, rows=40):
    opinions = {"happy": ["great", "lovely", "fast"], "unhappy": ["broken", "awful", "late"]}
    reviews = []
    for _ in range(rows):
        mood = rng.choice(list(opinions))
        topics = rng.choice(["price", "delivery", "quality"], rng.integers(1, 3), replace=False)
        text = " and ".join(f"the {topic} was {rng.choice(opinions[mood])}" for topic in topics)
        stars = round(rng.normal(3, 1), 2)
        reviews.append({"text": text, "stars": stars, "topics": "|".join(topics), "mood": mood})
    pd.DataFrame(reviews)[columns].to_csv("rows.csv", index=False)


def write_sales(rng, shops, date_format, days=50, planned_days=0):
    """The last `planned_days` have an offer, and no units yet."""
    sales = []
    for level, shop in enumerate(shops, 1):
        for day, date in enumerate(pd.date_range("2025-01-01", periods=days + planned_days)):
            offer = int(rng.random() < 0.2)
            units = 50 * level + 10 * np.sin(2 * np.pi * date.day_of_week / 7) + 25 * offer + rng.normal(0, 3)
            sold = round(units) if day < days else ""
            sales.append({"date": date.strftime(date_format), "shop": shop, "offer": offer, "units": sold})
    pd.DataFrame(sales).to_csv("rows.csv", index=False)


def random_pixels(rng, count):
    return rng.integers(0, 256, (count, SIDE, SIDE, 3), np.uint8)


def write_images(folder, images):
    """Returns their paths."""
    Path(folder).mkdir(parents=True)
    paths = [f"{folder}/{number}.png" for number in range(len(images))]
    for pixels, path in zip(images, paths, strict=True):
        Image.fromarray(pixels).save(path)
    return paths


def make_config(data, layers, training=None, **sections):
    return {
        "data": {"path": "rows.csv"} | data,
        "model": {"layers": layers},
        "optimizer": {"type": "Adam", "learning_rate": 0.01},
        "training": {"epochs": EPOCHS, "batch_size": 8, "keep": "last"} | (training or {}),
    } | sections


def table(rng):
    write_customers(rng, ["id", "age", "visits", "city", "joined", "weight", "tier", "spend"])
    columns = {"city": {"encode": "embedding"}, "visits": {"scale": "bins", "bins": 3}}
    data = {"target": ["tier", "spend"], "id": "id", "weight": "weight", "columns": columns}
    heads = [{"type": "Head", "from": "hidden", "target": target} for target in data["target"]]
    return make_config(data, [DENSE, *heads], {"class_weight": {"tier": "balanced"}})


def best_epoch(rng):
    """The resumed epoch is no better than an earlier one, whose weights must come back from the checkpoint."""
    config = table(rng)
    config["training"]["keep"] = "best"
    return config


def text(rng):
    write_reviews(rng, ["text", "mood"])
    data = {"target": "mood", "columns": {"text": "text"}}
    return make_config(data, [{"type": "Embedding", "output_dim": 3}, "GlobalAveragePooling1D", "Head"])


def images(rng):
    write_images("images/bright", random_pixels(rng, 6) // 2 + 128)
    write_images("images/dark", random_pixels(rng, 6) // 2)
    data = {"path": "images", "columns": {"image": {"size": SIDE}}}
    return make_config(data, ["RandomFlip", CONV, "GlobalAveragePooling2D", "Head"])


def masks(rng):
    pixels = random_pixels(rng, 10)
    brightest_channel = pixels.argmax(-1).astype(np.uint8)
    paths = {"image": write_images("images", pixels), "mask": write_images("masks", brightest_channel)}
    pd.DataFrame(paths).to_csv("rows.csv", index=False)
    return make_config({"target": "mask", "columns": {"image": {"size": SIDE}, "mask": "mask"}}, [CONV, "Head"])


def tags(rng):
    """Also the one run that XLA compiles."""
    write_reviews(rng, ["stars", "mood", "topics"])
    data = {"target": "topics", "columns": {"topics": {"type": "tags", "separator": "|"}}}
    return make_config(data, [DENSE, "Head"], runtime={"compile": "xla"})


def arrays(rng):
    signals = rng.normal(size=(40, 5, 2)).astype("float32")
    np.savez("rows.npz", x=signals, y=10 + 3 * signals[:, -3:, 0])
    return make_config({"path": "rows.npz"}, [{"type": "LSTM", "units": 3}, "Head"])


def table_reconstruction(rng):
    write_customers(rng, ["age", "visits", "city", "spend"])
    return make_config({"target": "features"}, [DENSE, "Head"])


def image_reconstruction(rng):
    pd.DataFrame({"image": write_images("images", random_pixels(rng, 10))}).to_csv("rows.csv", index=False)
    return make_config({"target": "image", "columns": {"image": {"size": SIDE}}}, [CONV, "Head"])


def image_to_image(rng):
    pixels = random_pixels(rng, 10)
    paths = {"image": write_images("images", pixels), "negative": write_images("negatives", 255 - pixels)}
    pd.DataFrame(paths).to_csv("rows.csv", index=False)
    columns = {name: {"type": "image", "size": SIDE} for name in paths}
    return make_config({"target": "negative", "columns": columns}, [CONV, "Head"])


def forecast(rng):
    write_sales(rng, ["north", "south"], "%d/%m/%Y", planned_days=3)
    data = {
        "target": "units",
        "columns": {"date": {"type": "date", "format": "%d/%m/%Y"}},
        "split": {"order": "date"},
        "window": {"length": 7, "horizon": 3, "series": "shop", "known": ["offer"]},
    }
    layers = [
        {"type": "Flatten", "from": "features", "name": "past"},
        {"type": "Flatten", "from": "future", "name": "planned"},
        {"type": "Concatenate", "from": ["past", "planned"]},
        DENSE,
        "Head",
    ]
    return make_config(data, layers)


def one_step_forecast(rng):
    write_sales(rng, ["north"], "%Y-%m-%d")
    data = {"target": "units", "drop": ["shop"], "split": {"order": "date"}, "window": {"length": 4, "horizon": 1}}
    return make_config(data, ["Flatten", DENSE, "Head"])


def image_backbone(rng):
    """Fine-tuned, with batch normalisation. The preset is deleted, since a run must do without it."""
    import keras_hub

    keras_hub.models.XceptionBackbone([[4, 4], [4, 4]], [False, False]).save_to_preset("preset")
    keras_hub.layers.XceptionImageConverter(scale=1 / 255, offset=-0.5).save_to_preset("preset")
    np.savez("rows.npz", x=random_pixels(rng, 20), y=np.arange(20) % 2)
    data = {"path": "rows.npz", "columns": {"x": {"size": SIDE}}}
    layers = [{"type": "Pretrained", "name": "backbone", "preset": "preset", "trainable": True}, "Head"]
    return make_config(data, layers, optimizer={"type": "SGD", "learning_rate": 0.05})


def text_backbone(rng):
    """Frozen, with a tokenizer of its own."""
    import keras_hub
    from tokenizers import Tokenizer, models, pre_tokenizers

    write_reviews(rng, ["text", "mood"])
    words = ["[PAD]", "[UNK]", "the", "was", "great", "lovely", "fast", "broken", "awful", "late"]
    keras_hub.models.GPT2Backbone(len(words), 1, 1, 4, 4, max_sequence_length=16).save_to_preset("preset")
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("preset/tokenizer.json")
    data = {"target": "mood", "columns": {"text": "text"}}
    return make_config(data, [{"type": "Pretrained", "preset": "preset"}, "Head"])


def custom_code(rng):
    write_customers(rng, ["age", "city", "spend"])
    Path("own.py").write_text(OWN_CODE)
    return make_config({"target": "spend"}, [{"type": "own.py:Gate", "width": 3}, "Head"], loss="own.py:soft_error")


def stopped(rng):
    """Stopped within its second epoch, so that the checkpoint holds the sums of its metrics."""
    write_customers(rng, ["age", "visits", "city", "bought"])
    training = {"epochs": EPOCHS + 1, "keep": "best", "callbacks": ["ReduceLROnPlateau"]}
    layers = [DENSE, "BatchNormalization", DROPOUT, "Head"]
    return make_config({"target": "bought"}, layers, training, metrics=["log_loss", "auc", "accuracy"])


def eager(rng):
    write_customers(rng, ["age", "visits", "city", "bought"], rows=40)
    data = {"target": "bought", "columns": {"city": {"encode": "embedding"}}}
    return make_config(data, [DENSE, "BatchNormalization", DROPOUT, "Head"], runtime={"compile": "eager"})


# Each writes its data into the working folder, and returns its config.
KINDS = (
    table,
    best_epoch,
    text,
    images,
    masks,
    tags,
    arrays,
    table_reconstruction,
    image_reconstruction,
    image_to_image,
    forecast,
    one_step_forecast,
    image_backbone,
    text_backbone,
    custom_code,
    stopped,
    eager,
)


def train_until_stopped(config_file):
    """Sends Ctrl-C after the first block of the second epoch."""
    from dlcli.training import plan
    from dlcli.training.loop import Loop

    train_block = Loop._train

    def train_block_then_signal(loop, block):
        train_block(loop, block)
        if loop.state.position.epoch == 1:
            signal.raise_signal(signal.SIGINT)

    with (
        mock.patch.object(plan, "MAX_BLOCK_STEPS", 2),
        mock.patch.object(Loop, "_train", train_block_then_signal),
        suppress(dlcli.Stopped),
    ):
        dlcli.train(config_file, run_dir="run")


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_run(kind):
    """Trains in the working folder, and leaves there only the data and the part of the run that is kept."""
    import keras

    name = kind.__name__
    keras.utils.set_random_seed(0)  # for the presets' weights
    config = {"name": name} | kind(np.random.default_rng(0))
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    if kind is stopped:
        train_until_stopped("config.yaml")
    else:
        dlcli.train("config.yaml", run_dir="run")
    for source in ("config.yaml", "preset", "own.py"):
        remove(Path(source))
    for pattern in LEFT_OUT:
        for path in list(Path("run").glob(pattern)):
            remove(path)
    if name not in KINDS_WITH_ONNX:
        remove(Path("run/cache"))
    for path in (Path("run/config.yaml"), *Path("run").rglob("*.json")):
        content = path.read_text().replace(str(Path("preset").absolute()), DELETED_PRESET)
        path.write_text(content.replace(str(Path.cwd()), ".."))


def write_expected(folder):
    """Opens the run in the working folder, and then resumes it."""
    run = dlcli.load("run", trust_code=True)
    (folder / "resumed").mkdir(parents=True)
    run.write_predictions(folder / "test_split.npz")
    run.write_predictions(folder / "new_data.npz", next(Path().glob("rows.*"), "images"))
    (folder / "scores.json").write_text(json.dumps(run.evaluate(), indent=1) + "\n")
    resumed = dlcli.resume("run", epochs=EPOCHS + 1, trust_code=True)
    resumed.write_predictions(folder / "resumed/test_split.npz")
    shutil.copy("run/weights.safetensors", folder / "resumed")
    shutil.copy("run/history.csv", folder / "resumed")


def write_kind(kind, scratch):
    name = kind.__name__
    trained = scratch / "trained" / name
    trained.mkdir(parents=True)
    with chdir(trained):
        write_run(kind)
    remove(HERE / name)
    shutil.move(trained, HERE / name)
    with chdir(shutil.copytree(HERE / name, scratch / "resumed" / name)):
        write_expected(HERE / name / "expected")
    for path in (HERE / name).rglob("*"):
        if path.is_file() and os.fsencode(scratch) in path.read_bytes():
            sys.exit(f"{path} holds a path of this machine.")


def main(names):
    if Path(dlcli.__file__).is_relative_to(HERE.parents[1]):
        sys.exit("This is today's dlcli. Put a checkout of commit 4da8a38 on PYTHONPATH.")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(DLCLI_CACHE=f"{scratch}/cache", DLCLI_STATE=f"{scratch}/state")
        for kind in KINDS:
            if kind.__name__ in names or not names:
                write_kind(kind, Path(scratch).resolve())


if __name__ == "__main__":
    main(sys.argv[1:])
