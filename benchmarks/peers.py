"""Other libraries, fitted to Interactions. Each is imported only when it is used."""

from itertools import product

import numpy as np
import scipy.sparse as sp

from benchmarks import ease
from penchant.trainer.evaluation.metrics import TOP, rating_metrics

THREADS = 2


def matrix(data, values=None):
    values = np.ones(len(data), np.float32) if values is None else values.astype(np.float32)
    found = sp.csr_matrix((values, (data.users, data.items)), (data.user_count, data.item_count))
    found.eliminate_zeros()
    return found


def likes(data):
    return matrix(data, data.values >= data.least_like)


def surprise_trainset(data):
    import pandas as pd
    import surprise

    frame = pd.DataFrame({"user": data.users, "item": data.items, "rating": data.values})
    reader = surprise.Reader(rating_scale=(data.scale.low, data.scale.high))
    return surprise.Dataset.load_from_df(frame, reader).build_full_trainset()


def surprise_svd(train, test):
    """Predict with Surprise's SVD at its defaults."""
    import surprise

    svd = surprise.SVD(random_state=0).fit(surprise_trainset(train))
    return np.array(
        [svd.predict(*pair).est for pair in zip(test.users.tolist(), test.items.tolist(), strict=True)]
    )


def implicit_als(train, factors=128, penalty=40, weight=3, likes_only=True):
    """Fit implicit's ALS. The default settings are good on MovieLens 1M."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(factors, penalty, weight, random_state=0)
        als.fit(likes(train) if likes_only else matrix(train), show_progress=False)
    return als


def implicit_lists(train, users):
    """Yield the users' lists under each of several settings."""
    rated = matrix(train)[users]
    for (factors, penalty, weight), likes_only in product(
        [(128, 40, 3), (64, 60, 5), (32, 20, 2)], [True, False]
    ):
        yield implicit_als(train, factors, penalty, weight, likes_only).recommend(users, rated, TOP)[0]


def ease_lists(train, users):
    """Yield the users' lists by EASE under each of several settings."""
    items = ease.popular_items(train.items)
    rated, liked = matrix(train)[:, items], likes(train)[:, items]
    for inputs, penalty in product([liked, rated, (liked + rated) / 2], [100, 300, 1000]):
        scores = inputs[users] @ ease.weights(inputs, penalty)
        scores[rated[users].nonzero()] = -np.inf
        yield items[np.argsort(-scores)[:, :TOP]]


def cmfrec_cmf(train, test):
    """Predict with cmfrec's best settings on MovieLens 1M."""
    from cmfrec import CMF

    mean, deviation = train.values.mean(), train.values.std()
    ratings = sp.coo_matrix(
        ((train.values - mean) / deviation, (train.users, train.items)), matrix(train).shape
    )
    model = CMF(k=32, lambda_=12, add_implicit_features=True, nthreads=THREADS, verbose=False).fit(ratings)
    return np.nan_to_num(model.predict(test.users, test.items)) * deviation + mean


def myfm_gibbs(train, test):
    """Predict with myFM: rank 32, 200 sweeps, and who-rated-what features on both sides."""
    from myfm import MyFMRegressor, RelationBlock

    rated = matrix(train)
    features = []
    for side in (rated, rated.T.tocsr()):
        shares = sp.diags(1 / np.sqrt(np.maximum(np.diff(side.indptr), 1)))
        features.append(sp.hstack([sp.identity(side.shape[0]), shares @ side], format="csr"))

    def blocks(data):
        return [RelationBlock(data.users, features[0]), RelationBlock(data.items, features[1])]

    groups = [train.user_count, train.item_count, train.item_count, train.user_count]
    model = MyFMRegressor(rank=32, random_seed=0)
    model.fit(
        None,
        train.values.astype(float),
        X_rel=blocks(train),
        n_iter=200,
        n_kept_samples=195,
        group_shapes=groups,
    )
    return model.predict(None, X_rel=blocks(test))


def rmse(predicted, test):
    return rating_metrics(np.clip(predicted, test.scale.low, test.scale.high) - test.values)["rmse"]
