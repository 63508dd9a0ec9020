"""RecTools' SASRec (Kang and McAuley, 2018), as a contender of a replay.

The network is RecTools' own. Its `fit` learns only from the end of each history, and its `fit_partial`
takes no new items, so the training loop is here. torch and RecTools are imported only when they are used.
"""

from copy import deepcopy

import numpy as np

from benchmarks.replay.baselines import Peer, top_items

BLOCKS, HEADS, WIDTH, LENGTH, DROPOUT = 2, 2, 64, 50, 0.25
EPOCHS, LEARNING_RATE, BATCH_EVENTS, NEGATIVES = 30, 0.003, 1600, 256
# A rating that is no like is context in full, and a target with this weight.
LOW_WEIGHT = 0.3
# Before each round the network gets one more epoch. A copy is then tuned on ever later shares of the past.
TUNING_SHARES, TUNING_EPOCHS, TUNING_RATE = (0.1, 0.02), 3, 0.001


def _network(item_count, earlier):
    """Start from an earlier network with fewer items, if any. An item's token is its number plus one."""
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
    if earlier:
        for name, values in earlier.state_dict().items():
            network.state_dict()[name][: len(values)] = values
    return network


def _batches(users, first_target, random):
    """Return one epoch's batches, as arrays of the log's row numbers. They cover those from `first_target`.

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


def _fit(network, past, share, epochs, rate, random):
    """Learn to foresee the latest `share` of the past."""
    import torch

    embeddings, first_target = network.item_model.ids_emb.weight, int((1 - share) * len(past))
    # Padding's row, -1, reads the zero at the end of these two.
    tokens = torch.from_numpy(np.append(past.items + 1, 0))
    weights = torch.from_numpy(np.append(np.where(past.liked, 1, LOW_WEIGHT), 0)).float()
    weights[:first_target] = 0
    counts = torch.bincount(tokens[first_target:-1], minlength=len(embeddings))
    chances = (counts / counts.sum() + 1 / len(counts)) / 2
    optimizer = torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.98), fused=True)
    network.train()
    for _ in range(epochs):
        for rows in map(torch.from_numpy, _batches(past.users, first_target, random)):
            inputs, targets = rows[:, :-1], rows[:, 1:]
            judged = (inputs >= 0) & (weights[targets] > 0)
            states = network.encode_sessions({"x": tokens[inputs]}, embeddings)
            losses = _sampled_softmax(states[judged], tokens[targets[judged]], embeddings, chances)
            optimizer.zero_grad()
            (losses @ weights[targets[judged]] / BATCH_EVENTS).backward()
            optimizer.step()
    network.eval()


def _sampled_softmax(states, targets, embeddings, chances):
    """Return each target's loss against negatives that the batch shares, corrected for their `chances`."""
    import torch

    negatives = torch.multinomial(chances, NEGATIVES, replacement=True)
    right = (states * embeddings[targets]).sum(1)
    wrong = states @ embeddings[negatives].T - torch.log(NEGATIVES * chances[negatives])
    wrong = wrong.masked_fill(negatives == targets[:, None], -1e9)
    return -torch.column_stack([right, wrong]).log_softmax(1)[:, 0]


def _next_items(network, history):
    """Return the best items to follow a history, or None if the network knows none of its items."""
    import torch

    embeddings = network.item_model.ids_emb.weight
    known = [item for item in history if item + 1 < len(embeddings)]
    if not known:
        return None
    with torch.inference_mode():
        state = network.encode_sessions({"x": torch.tensor([known[-LENGTH:]]) + 1}, embeddings)[0, -1]
        return top_items((embeddings[1:] @ state).numpy(), known)


class SasRec(Peer):
    """It reads the user's live history at each question. With no item that it knows, it gives bestsellers."""

    def __init__(self):
        # Imported here, so that loading them is no part of the first training's time.
        import rectools.models  # noqa: F401
        import torch

        super().__init__()
        torch.manual_seed(0)
        self._random, self._untuned, self._tuned = np.random.default_rng(0), None, {}

    def train(self):
        past, is_first = self.past(), self._untuned is None
        network = self._untuned = _network(self.item_count, self._untuned)
        if is_first:
            _fit(network, past, 1, EPOCHS, LEARNING_RATE, self._random)
        _fit(network, past, 1, 1, TUNING_RATE, self._random)
        for share in TUNING_SHARES:
            network = self._tuned[share] = deepcopy(network)
            _fit(network, past, share, TUNING_EPOCHS, TUNING_RATE, self._random)

    def recommend(self, user, time):
        history = self.histories[user]
        return {
            ("SASRec", f"tuned on the last {share:.0%}"): _next_items(network, history)
            or self.bestsellers(user)
            for share, network in self._tuned.items()
        }
