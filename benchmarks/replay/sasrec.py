"""RecTools' SASRec (Kang and McAuley, 2018), as a contender of a replay.

The network is RecTools' own. Its `fit` learns only from the end of each history, and its `fit_partial` takes no
new items, so the training loop is here. torch and RecTools are imported only when they are used.
"""

import numpy as np

from benchmarks.replay.baselines import Peer, top_items

BLOCKS, HEADS, WIDTH, LENGTH, DROPOUT = 2, 2, 64, 50, 0.2
EPOCHS, LEARNING_RATE, BATCH_EVENTS, NEGATIVES = 20, 0.003, 1600, 256
# A rating that is no like is context in full, and a target with this weight.
LOW_WEIGHT = 0.3
# Before each round: passes over the latest shares of the past, so that the network ends on what is current.
TUNING = ((1, 1), (0.1, 3), (0.02, 3))
TUNING_RATE = 0.001


def _network(item_count):
    """Token 0 is padding, so an item's token is its number plus one."""
    import torch
    from rectools.models.nn.item_net import IdEmbeddingsItemNet
    from rectools.models.nn.transformers.net_blocks import LearnableInversePositionalEncoding
    from rectools.models.nn.transformers.sasrec import SASRecTransformerLayers
    from rectools.models.nn.transformers.similarity import DistanceSimilarityModule
    from rectools.models.nn.transformers.torch_backbone import TransformerTorchBackbone

    network = TransformerTorchBackbone(
        n_heads=HEADS,
        dropout_rate=DROPOUT,
        item_model=IdEmbeddingsItemNet(WIDTH, item_count + 1, DROPOUT),
        pos_encoding_layer=LearnableInversePositionalEncoding(True, LENGTH, WIDTH),
        transformer_layers=SASRecTransformerLayers(BLOCKS, WIDTH, HEADS, DROPOUT),
        similarity_module=DistanceSimilarityModule(),
        use_causal_attn=True,
        use_key_padding_mask=True,
    )
    for parameter in network.parameters():
        if parameter.dim() > 1:
            torch.nn.init.xavier_normal_(parameter)
    return network


def batches(users, first_target, random):
    """Return arrays of rows of the log, such that each row from `first_target` on follows its predecessor once.

    A line is a stretch of one user's history, padded on the left with -1. A batch has lines of like length.
    """
    lines = []
    for rows in np.split(np.argsort(users, kind="stable"), np.cumsum(np.bincount(users))[:-1]):
        earliest = max(1, np.searchsorted(rows, first_target))
        end = len(rows)
        # A long history is cut in other places each time.
        length = random.integers(1, LENGTH + 1) if end - earliest > LENGTH else LENGTH
        while end > earliest:
            lines.append(rows[max(0, end - length - 1) : end])
            end, length = end - length, LENGTH
    random.shuffle(lines)
    lines.sort(key=len)
    found = []
    while lines:
        width = len(lines[-1])
        batch = np.full((min(len(lines), BATCH_EVENTS // width), width), -1)
        for padded in batch:
            line = lines.pop()
            padded[-len(line) :] = line
        found.append(batch)
    random.shuffle(found)
    return found


class SasRec(Peer):
    """It reads the user's live history at each question. With no item that it knows, it gives bestsellers."""

    def __init__(self):
        import torch

        super().__init__()
        torch.manual_seed(0)
        self._random, self._network, self._is_trained = np.random.default_rng(0), _network(0), False

    @property
    def _embeddings(self):
        return self._network.item_model.ids_emb.weight

    def train(self):
        past = self.past()
        self._add_new_items()
        self._network.train()
        if not self._is_trained:
            self._fit(past, 1, EPOCHS, LEARNING_RATE)
        for share, epochs in TUNING:
            self._fit(past, share, epochs, TUNING_RATE)
        self._network.eval()
        self._is_trained = True

    def _add_new_items(self):
        grown = _network(self.item_count)
        if self._is_trained:
            for name, values in self._network.state_dict().items():
                grown.state_dict()[name][: len(values)] = values
        self._network = grown

    def _fit(self, past, share, epochs, rate):
        """Learn to foresee the latest `share` of the past."""
        import torch

        first_target = int((1 - share) * len(past))
        # The row -1 of padding reads the last place of these two.
        tokens = torch.from_numpy(np.append(past.items + 1, 0))
        weights = torch.from_numpy(np.append(np.where(past.liked, 1, LOW_WEIGHT), 0)).float()
        weights[:first_target] = 0
        counts = torch.bincount(tokens[first_target:-1], minlength=len(self._embeddings))
        chances = (counts / counts.sum() + 1 / len(counts)) / 2
        optimizer = torch.optim.Adam(self._network.parameters(), rate, betas=(0.9, 0.98), fused=True)
        for _ in range(epochs):
            for rows in map(torch.from_numpy, batches(past.users, first_target, self._random)):
                inputs, targets = rows[:, :-1], rows[:, 1:]
                judged = (inputs >= 0) & (weights[targets] > 0)
                states = self._network.encode_sessions({"x": tokens[inputs]}, self._embeddings)
                losses = self._sampled_softmax(states[judged], tokens[targets[judged]], chances)
                optimizer.zero_grad()
                (losses @ weights[targets[judged]] / BATCH_EVENTS).backward()
                optimizer.step()

    def _sampled_softmax(self, states, targets, chances):
        """Each target's loss against negatives that the batch shares, corrected for their `chances`."""
        import torch

        negatives = torch.multinomial(chances, NEGATIVES, replacement=True)
        right = (states * self._embeddings[targets]).sum(1)
        wrong = states @ self._embeddings[negatives].T - torch.log(NEGATIVES * chances[negatives])
        wrong = wrong.masked_fill(negatives == targets[:, None], -1e9)
        return -torch.column_stack([right, wrong]).log_softmax(1)[:, 0]

    def recommend(self, user, time):
        import torch

        known = [item for item in self.histories[user] if item + 1 < len(self._embeddings)]
        if not known:
            return {("SASRec", ""): self.bestsellers(user)}
        with torch.inference_mode():
            inputs = {"x": torch.tensor([known[-LENGTH:]]) + 1}
            scores = self._embeddings[1:] @ self._network.encode_sessions(inputs, self._embeddings)[0, -1]
        return {("SASRec", ""): top_items(scores.numpy(), known)}
