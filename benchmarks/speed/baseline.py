"""A service from the usual parts: pandas and SQLAlchemy on SQLite, Surprise for ratings, implicit for lists.

    python -m benchmarks.speed.baseline FOLDER load FILE | fit | serve PORT

It checks no key and no input, and its reads see no rating that came after its fit, which helps its speed.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import create_engine, text

from penchant.interactions import Interactions
from penchant.scale import Scale

SCHEMA = "CREATE TABLE stars (user TEXT, item TEXT, rating REAL, PRIMARY KEY (user, item))"


def load(engine, _, file):
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        connection.exec_driver_sql(SCHEMA)
        frame = pd.read_csv(file, usecols=["user", "item", "rating"], dtype={"user": str, "item": str})
        frame.to_sql("stars", connection, if_exists="append", index=False)


def fit(engine, saved):
    import surprise

    from benchmarks import peers

    frame = pd.read_sql_table("stars", engine)
    users, items = frame.user.astype("category").cat, frame.item.astype("category").cat
    columns = (
        users.codes.to_numpy(np.int32),
        items.codes.to_numpy(np.int32),
        frame.rating.to_numpy(np.float32),
    )
    scale = Scale(frame.rating.min(), frame.rating.max())
    data = Interactions.of(*columns, scale=scale)
    models = surprise.SVD().fit(peers.surprise_trainset(data)), peers.implicit_als(data)
    saved.write_bytes(
        pickle.dumps((*models, peers.matrix(data), list(users.categories), list(items.categories)))
    )


def serve(engine, saved, port):
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    stars, lists, histories, users, items = pickle.loads(saved.read_bytes())
    user_keys, item_keys = ({id: key for key, id in enumerate(ids)} for ids in (users, items))
    app = FastAPI()

    class Star(BaseModel):
        user: str
        item: str
        rating: float

    @app.get("/predict/{user}/{item}")
    async def predict(user: str, item: str):
        return {"rating": float(stars.predict(user_keys.get(user), item_keys.get(item)).est)}

    @app.get("/recommend/{user}")
    async def recommend(user: str, k: int = 10):
        key = user_keys[user]
        best, scores = (column.tolist() for column in lists.recommend(key, histories[key], k))
        return [
            {"item": items[item], "score": score, "rating": float(stars.predict(key, item).est)}
            for item, score in zip(best, scores, strict=True)
        ]

    @app.post("/ratings")
    def rate(star: Star):
        with engine.begin() as connection:
            connection.execute(text("REPLACE INTO stars VALUES (:user, :item, :rating)"), dict(star))

    uvicorn.run(app, port=int(port), log_level="error")


if __name__ == "__main__":
    folder, action, *rest = sys.argv[1:]
    database = create_engine(f"sqlite:///{folder}/stars.db", connect_args={"timeout": 60})
    {"load": load, "fit": fit, "serve": serve}[action](database, Path(folder, "models"), *rest)
