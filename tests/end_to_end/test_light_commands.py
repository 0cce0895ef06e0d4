"""Commands that need no heavy library import none."""

from samples import config, loaded_modules, write


def test_light_commands_never_load_tensorflow(table, trained):
    heavy = {"tensorflow", "keras", "sklearn"}
    assert not (heavy | {"numpy", "pydantic"}) & loaded_modules("--help")
    assert not heavy & loaded_modules("train", write("c.yaml", config(training={"epoch": 1})), status=2)
    assert not (heavy | {"numpy"}) & (loaded_modules("summary", trained.path) | loaded_modules("compare", trained.path))
    assert not heavy & (
        loaded_modules("predict", trained.path, "--data", "people.csv") | loaded_modules("evaluate", trained.path)
    )
    assert not heavy & loaded_modules("init", "people.csv", "--target", "bought")
