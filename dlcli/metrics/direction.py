"""Which way each metric is better. It goes by what computes the metric, never by what the metric is called."""

from typing import Literal

from dlcli.config.merge import fold

Mode = Literal["min", "max"]

# dlcli's own formulas and the short forms of a config, then Keras's classes and functions.
_LOWER_IS_BETTER = (
    *("log_loss", "crossentropy", "ce", "bce", "cce", "scce", "kld", "rmse", "mse", "mae", "mape", "msle"),
    *("mase", "smape", "wape", "pinball"),
    *("BinaryCrossentropy", "CategoricalCrossentropy", "SparseCategoricalCrossentropy", "KLDivergence", "Poisson"),
    *("binary_focal_crossentropy", "categorical_focal_crossentropy", "Hinge", "SquaredHinge", "CategoricalHinge"),
    *("MeanSquaredError", "RootMeanSquaredError", "MeanAbsoluteError", "MeanAbsolutePercentageError"),
    *("MeanSquaredLogarithmicError", "LogCoshError", "log_cosh", "huber", "FalsePositives", "FalseNegatives"),
)
_HIGHER_IS_BETTER = (
    *("acc", "f1", "roc_auc", "pr_auc", "average_precision", "r2", "cosine"),
    *("Accuracy", "BinaryAccuracy", "CategoricalAccuracy", "SparseCategoricalAccuracy"),
    *("TopKCategoricalAccuracy", "SparseTopKCategoricalAccuracy", "TruePositives", "TrueNegatives"),
    *("AUC", "Precision", "Recall", "F1Score", "FBetaScore", "PrecisionAtRecall", "RecallAtPrecision"),
    *("SensitivityAtSpecificity", "SpecificityAtSensitivity"),
    *("IoU", "BinaryIoU", "MeanIoU", "OneHotIoU", "OneHotMeanIoU"),
    *("R2Score", "CosineSimilarity", "PearsonCorrelation", "ConcordanceCorrelation"),
)
_MODES: dict[str, Mode] = {
    **dict.fromkeys(map(fold, _LOWER_IS_BETTER), "min"),
    **dict.fromkeys(map(fold, _HIGHER_IS_BETTER), "max"),
}


def mode_of(metric_type: str) -> Mode | None:
    """For one of dlcli's formulas or Keras's metrics. None for any other `type`, such as the user's own code."""
    return _MODES.get(fold(metric_type))
