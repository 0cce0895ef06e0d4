"""Writes small made-up data sets, one of each kind, beside this file (or into the folder given)."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

COLOURS = {"red": (210, 50, 40), "green": (40, 160, 70), "blue": (40, 80, 210)}


def reviews(rng, rows=600):
    opinions = {"happy": ["great", "lovely", "fast", "perfect"], "unhappy": ["broken", "awful", "late", "useless"]}
    topics = {"price": "the price was", "delivery": "delivery felt", "quality": "build quality is"}
    for number in range(rows):
        mood = rng.choice(list(opinions))
        about = rng.choice(list(topics), rng.integers(1, 3), replace=False)
        yield {
            "review_id": f"R{number:04}",
            "text": " and ".join(f"{topics[topic]} {rng.choice(opinions[mood])}" for topic in about),
            "bought": str(np.datetime64("2024-01-01") + rng.integers(700)),
            "amount": round(rng.lognormal(3, 0.6), 2),
            "country": rng.choice(["DE", "FR", "NA", "US"]),
            "topics": "|".join(about),
            "mood": mood,
        }


def sales(rng, days=300):
    for shop, level in (("north", 100), ("south", 60)):
        for day in range(days):
            offer = int(rng.random() < 0.2)
            units = level + 15 * np.sin(2 * np.pi * day / 7) + 25 * offer + rng.normal(0, 3)
            yield {"date": str(np.datetime64("2025-01-01") + day), "shop": shop, "offer": offer, "units": round(units)}


def shapes(rng, folder, count=150):
    for number in range(count):
        name, (x, y) = list(COLOURS)[number % 3], rng.integers(2, 14, 2)
        image, mask = Image.fromarray(rng.integers(150, 256, (32, 32, 3), np.uint8)), Image.new("L", (32, 32))
        ImageDraw.Draw(image).ellipse((x, y, x + 15, y + 15), COLOURS[name])
        ImageDraw.Draw(mask).ellipse((x, y, x + 15, y + 15), 255)
        paths = {"image": f"shapes/{name}/{number}.png", "mask": f"masks/{number}.png"}
        for picture, path in zip((image, mask), paths.values(), strict=True):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            picture.save(folder / path)
        yield paths


def main(folder):
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("reviews", reviews(rng)), ("sales", sales(rng)), ("masks", shapes(rng, folder))):
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    pitch = rng.integers(3, size=600)
    waves = np.sin(np.arange(48) * (0.2 + 0.2 * pitch[:, None]) + rng.random((600, 1)) * 6)
    np.savez(folder / "signals.npz", x=(waves + rng.normal(0, 0.3, waves.shape))[..., None].astype("float32"), y=pitch)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "samples")
