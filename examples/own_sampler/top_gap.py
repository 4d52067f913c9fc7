import numpy as np
from numpy.typing import NDArray


class TopGap:
    """Cuts at the widest gap between neighbouring logits among the first `depth`."""

    def __init__(self, depth: int) -> None:
        self.depth = depth

    def __call__(self, tokens: NDArray[np.int64], logits: NDArray[np.float32]) -> object:
        first = np.sort(logits)[::-1][: self.depth]
        last_kept = first[np.argmax(first[:-1] - first[1:])]
        return np.where(logits >= last_kept, logits, -np.inf)
