"""A run from elsewhere runs and reads nothing without trust."""

from samples import frame_of


def test_a_run_from_someone_else_reaches_nothing_outside_it(trained, copy, cli):
    original = (copy / "config.yaml").read_text()
    for change, words in (
        (("type: Dense", "type: 'os:getcwd'"), "--trust-code"),
        (("type: Dense", "type: TFSMLayer"), "--trust-code"),
        (("model:", "model:\n  blocks: {Dense: {params: {preset: 'os:getcwd'}, layers: [$preset]}}"), "--trust-code"),
        (("seed: 42", "extends: ../x.yaml"), "may not extend"),
    ):
        (copy / "config.yaml").write_text(original.replace(*change))
        assert words in cli("predict", copy, status=2).err
    (copy / "config.yaml").write_text(original)
    (copy / "cache/model.onnx").write_bytes(b"not the checked model")
    assert len(frame_of(cli("predict", copy).out)) == 60
    (copy / "encoders.json").unlink()
    (copy / "encoders.json").symlink_to(trained.path / "encoders.json")
    assert "outside the run" in cli("predict", copy, status=2).err
    (copy / "run.json").write_text('{"format": 99}')
    assert "Upgrade dlcli" in cli("predict", copy, status=2).err
