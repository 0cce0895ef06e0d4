"""The named workloads: models as users write them, each with its data, batch size and optimizer."""

from dataclasses import dataclass, field

from layer_specs import (
    AVERAGE,
    AVERAGE_1D,
    BATCH_NORM,
    DIGIT_AS_ROWS,
    FLATTEN,
    POOL,
    POOL_1D,
    POSITIONS,
    RELU,
    bidirectional,
    conv,
    dense,
    depthwise_block,
    dropout,
    fine_tuned,
    masked_embedding,
    named,
    recurrent,
    transformer_block,
    u_net,
    upsampling_conv,
)


@dataclass(frozen=True)
class Workload:
    """One training job, which every contender runs."""

    name: str
    data: str  # a key of workload_data.SOURCES
    rows: int  # to train on: so many that an epoch of plain `fit` takes a second or two
    batch_size: int
    layers: list[dict]
    optimizer: dict = field(default_factory=lambda: {"type": "Adam"})


TEN_CLASSES = dense(10, "softmax")
INTENTS = dense(77, "softmax")
ONE_NUMBER = dense(1, None)
FINE_TUNING = {"type": "Adam", "learning_rate": 1e-4}

TABLE = [dense(64), dropout(0.2), dense(64), TEN_CLASSES]
SMALL = [FLATTEN, dense(20), dense(14), TEN_CLASSES]
WIDE = [FLATTEN, dense(512), dense(512), TEN_CLASSES]
CONV = [conv(32), POOL, conv(64), POOL, FLATTEN, dropout(0.5), TEN_CLASSES]
LSTM = [DIGIT_AS_ROWS, recurrent("LSTM", 64), TEN_CLASSES]
TRANSFORMER = [
    {"type": "Embedding", "name": "words", "input_dim": 2500, "output_dim": 64},
    *transformer_block("words", "block", width=64, heads=2, hidden=128),
    AVERAGE_1D,
    INTENTS,
]
COLOUR = [
    {"type": "RandomFlip", "mode": "horizontal"},
    {"type": "RandomTranslation", "height_factor": 0.1, "width_factor": 0.1, "fill_mode": "constant"},
    *[conv(32, None), BATCH_NORM, RELU, POOL],
    *[conv(64, None), BATCH_NORM, RELU, POOL],
    FLATTEN,
    TEN_CLASSES,
]
EMBEDDINGS = [{"type": "Embedding", "input_dim": 100_000, "output_dim": 32}, FLATTEN, dense(64), TEN_CLASSES]

GRU = [recurrent("GRU", 64), ONE_NUMBER]
BIDIRECTIONAL = [DIGIT_AS_ROWS, bidirectional(recurrent("LSTM", 64)), TEN_CLASSES]
STACKED = [
    recurrent("LSTM", 64, return_sequences=True),
    dropout(0.2),
    recurrent("LSTM", 64, dropout=0.2),
    ONE_NUMBER,
]
MASKED = [masked_embedding(64), recurrent("LSTM", 64), INTENTS]
CONV_1D = [
    conv(64, kind="Conv1D", kernel_size=5),
    conv(64, kind="Conv1D", kernel_size=5),
    POOL_1D,
    conv(128, kind="Conv1D"),
    AVERAGE_1D,
    ONE_NUMBER,
]
SMALL_CONV = [
    *[conv(6, kernel_size=5, padding="same"), POOL],
    *[conv(16, kernel_size=5), POOL],
    FLATTEN,
    dense(120),
    dense(84),
    TEN_CLASSES,
]
DEPTHWISE = [
    *[conv(32, None, strides=2, padding="same", use_bias=False), BATCH_NORM, RELU],
    *depthwise_block(64),
    *depthwise_block(128, strides=2),
    *depthwise_block(128),
    AVERAGE,
    TEN_CLASSES,
]
STRIDED = [
    conv(32, strides=2, padding="same"),
    conv(64, strides=2, padding="same"),
    conv(128, strides=2, padding="same"),
    FLATTEN,
    TEN_CLASSES,
]
TRANSPOSED = [
    conv(16, strides=2, padding="same"),
    conv(32, strides=2, padding="same"),
    upsampling_conv(32),
    upsampling_conv(16),
    conv(1, "sigmoid", padding="same"),
]
PADDED_ATTENTION = [
    masked_embedding(64),
    named("words", POSITIONS),
    *transformer_block("words", "block", width=64, heads=4, hidden=256),
    AVERAGE_1D,
    dropout(0.1),
    INTENTS,
]
MINILM = [fine_tuned("hf://sentence-transformers/all-MiniLM-L6-v2"), INTENTS]
RESNET18 = [fine_tuned("hf://timm/resnet18.a1_in1k"), dense(5, "softmax")]

_WORKLOADS = [
    Workload("table", "made_up_table", rows=50_000, batch_size=32, layers=TABLE),
    Workload("small", "digits", rows=60_000, batch_size=32, layers=SMALL),
    Workload("wide", "digits", rows=60_000, batch_size=128, layers=WIDE, optimizer={"type": "RMSprop"}),
    Workload("conv", "digits", rows=20_000, batch_size=128, layers=CONV),
    Workload("lstm", "digits", rows=20_000, batch_size=64, layers=LSTM),
    Workload("transformer", "question_ids", rows=10_003, batch_size=64, layers=TRANSFORMER),
    Workload("colour", "tinted_digits", rows=8000, batch_size=64, layers=COLOUR),
    Workload("embeddings", "made_up_ids", rows=50_000, batch_size=256, layers=EMBEDDINGS),
    Workload("gru", "sensors", rows=12_000, batch_size=64, layers=GRU),
    Workload("bidirectional", "digits", rows=14_000, batch_size=64, layers=BIDIRECTIONAL),
    Workload("stacked", "sensors", rows=4000, batch_size=32, layers=STACKED),
    Workload("masked", "questions", rows=5000, batch_size=32, layers=MASKED),
    Workload("conv1d", "sensors", rows=15_000, batch_size=64, layers=CONV_1D),
    Workload("small_conv", "digits", rows=20_000, batch_size=64, layers=SMALL_CONV),
    Workload("depthwise", "photos", rows=4000, batch_size=64, layers=DEPTHWISE),
    Workload("strided", "photos", rows=10_000, batch_size=64, layers=STRIDED),
    Workload("transposed", "digits_to_rebuild", rows=12_000, batch_size=128, layers=TRANSPOSED),
    Workload("unet", "digits_on_photos", rows=1600, batch_size=32, layers=u_net([16, 32, 64], classes=11)),
    Workload("padded_attention", "questions", rows=5000, batch_size=32, layers=PADDED_ATTENTION),
    Workload("minilm", "questions", rows=160, batch_size=32, layers=MINILM, optimizer=FINE_TUNING),
    Workload("resnet18", "fruit", rows=224, batch_size=32, layers=RESNET18, optimizer=FINE_TUNING),
]
WORKLOADS = {workload.name: workload for workload in _WORKLOADS}
FIRST_EIGHT = list(WORKLOADS)[:8]
