from typing import Annotated

from fastapi import Query

from penchant.service.answers import explanations, predictions
from penchant.service.dependencies import Scoring
from penchant.service.http.routing import Router, needs
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import ExplainOptions, Pairs
from penchant.service.schemas.responses import Explanation, Prediction, Predictions
from penchant.store.api_keys import Right

router = Router(tags=["predictions"])


@router.get("/predict/{user}/{item}", **needs(Right.read))
async def predict(user: Id, item: Id, reading: Scoring) -> Prediction:
    """The rating that the user would give the item. For unknown ids, `source` names the fallback."""
    return predictions.predict_one(reading, user, await reading.person(user), item)


@router.post("/predict", **needs(Right.read))
async def predict_pairs(body: Pairs, reading: Scoring) -> Predictions:
    """Many predictions from one version of the model, in the order of the pairs."""
    return await predictions.predict_pairs(reading, body.pairs)


@router.get("/explain/{user}/{item}", **needs(Right.read))
async def explain(
    user: Id, item: Id, options: Annotated[ExplainOptions, Query()], reading: Scoring
) -> Explanation:
    """The user's own items that move this answer most, and each member's prediction and weight."""
    return await explanations.explain(reading, user, item, options.limit)
