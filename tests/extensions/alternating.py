"""A task from outside dlcli: the last layer and the rest take turns, each with an optimizer of its own."""

from dlcli.registry import TASKS
from dlcli.tasks.supervised import Supervised


@TASKS.register
class Alternating(Supervised):
    """Each step updates the head, and then the body under the new head."""

    step_metrics = {"head_gain": "max"}

    name: str = "alternating"

    def weight_groups(self, layers, weights):
        head = list(layers.values())[-1].trainable_weights
        return {"head": head, "body": [weight for weight in weights if all(weight is not own for own in head)]}

    def compute_loss(self, forward, batch):
        return super().compute_loss(forward, batch)._replace(metrics={"head_gain": 0.0})

    def train_step(self, minimize, batch):
        before = minimize(self.compute_loss, batch, "head")
        after = minimize(self.compute_loss, batch, "body")
        return after._replace(metrics={"head_gain": before.loss - after.loss})
