from penchant.service.dependencies import Worker, Writer
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.schemas.fields import Id
from penchant.service.schemas.responses import Deleted, Receipt
from penchant.service.schemas.writes import Batch, NewRating, NewSeen, Retraction, rows_of
from penchant.store.api_keys import Right
from penchant.store.events import Counts, Deletion, Rating, Seen

router = Router(tags=["ratings"])


@router.post("/ratings", **needs(Right.write))
async def rate(body: NewRating | Batch[NewRating], worker: Worker) -> Receipt:
    """Store one rating or an array of them, all or none. The next read on any worker reflects them."""
    ratings = [Rating(row.user, row.item, row.rating, row.rated_at) for row in rows_of(body)]
    worker.live_error.observe(ratings)
    outcome = await worker.commits.write(ratings)
    if not isinstance(outcome, Counts):
        field = f"[{outcome.position}].rating" if isinstance(body, list) else "rating"
        raise Problem.off_scale(field, outcome.scale)
    return {"accepted": outcome.accepted, "ignored": outcome.ignored}


@router.post("/seen", **needs(Right.write))
async def mark_seen(body: NewSeen | Batch[NewSeen], writer: Writer) -> Receipt:
    """Store what a user bought, read or dismissed without rating it. The item leaves their lists."""
    counts = await writer.write(
        [Seen(row.user, row.item, row.dismissed, row.seen_at) for row in rows_of(body)]
    )
    return {"accepted": counts.accepted, "ignored": counts.ignored}


@router.delete("/ratings/{user}/{item}", **needs(Right.write))
async def delete_rating(user: Id, item: Id, writer: Writer) -> Deleted:
    """Take back the user's rating of the item, and the mark that they saw it."""
    return {"deleted": (await writer.write([Deletion(user, item)])).accepted}


@router.post("/ratings/delete", **needs(Right.write))
async def delete_ratings(body: Batch[Retraction], writer: Writer) -> Deleted:
    """Take back many ratings and seen marks, all or none."""
    counts = await writer.write([Deletion(row.user, row.item, row.deleted_at) for row in body])
    return {"deleted": counts.accepted}
