"""When to lower the learning rate and when to stop, from the validation loss alone."""

from dataclasses import dataclass, field

DEFAULT_EPOCHS = 60
_PATIENCE = 4  # epochs without a better loss
_SMALLEST_GAIN = 1e-4


@dataclass
class Schedule:
    """The rate halves after every second epoch in a row that is no better than the best."""

    learning_rate: float
    max_epochs: int = DEFAULT_EPOCHS
    losses: list[float] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)
    best_epoch: int = 0  # counted from 1

    @property
    def epochs(self) -> int:
        return len(self.losses)

    @property
    def finished(self) -> bool:
        return self.epochs >= self.max_epochs or self.epochs - self.best_epoch >= _PATIENCE

    def record(self, loss: float, accuracy: float) -> bool:
        """Note an epoch's validation figures. Returns whether it is the best so far."""
        best = not self.losses or loss < self.losses[self.best_epoch - 1] - _SMALLEST_GAIN
        self.losses.append(loss)
        self.accuracies.append(accuracy)
        if best:
            self.best_epoch = self.epochs
        elif (self.epochs - self.best_epoch) % 2 == 0:
            self.learning_rate /= 2
        return best
