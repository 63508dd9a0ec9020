"""Other libraries, fitted to Interactions. Each is imported only when it is used."""

import numpy as np
import scipy.sparse as sp


def matrix(data, values=None):
    values = np.ones(len(data), np.float32) if values is None else values.astype(np.float32)
    found = sp.csr_matrix((values, (data.users, data.items)), (data.user_count, data.item_count))
    found.eliminate_zeros()
    return found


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


def implicit_als(train):
    """Fit implicit's ALS to the likes, with settings that are good on MovieLens 1M."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(128, 40, 3, random_state=0)
        als.fit(matrix(train, train.values >= train.least_like), show_progress=False)
    return als


def cmfrec_cmf(train, test, threads):
    """Predict with cmfrec's best settings on MovieLens 1M."""
    from cmfrec import CMF

    mean, deviation = train.values.mean(), train.values.std()
    ratings = sp.coo_matrix(
        ((train.values - mean) / deviation, (train.users, train.items)), matrix(train).shape
    )
    model = CMF(k=32, lambda_=12, add_implicit_features=True, nthreads=threads, verbose=False).fit(ratings)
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
    from penchant.trainer.evaluation.metrics import rating_metrics

    return rating_metrics(np.clip(predicted, test.scale.low, test.scale.high) - test.values)["rmse"]
