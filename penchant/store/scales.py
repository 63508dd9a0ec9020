"""Setting and changing the scale that is stored with the ratings."""

from sqlalchemy import func, select

from penchant.errors import PenchantError
from penchant.phrases import counted
from penchant.scale import Scale
from penchant.store import tables
from penchant.store.database import Store


def change_scale(store: Store, scale: Scale) -> None:
    """Move to any scale that the stored ratings fit. They keep their values."""
    rating = tables.ratings.c.rating
    outside = select(func.count(), func.min(rating), func.max(rating)).where(
        ~rating.between(scale.low, scale.high)
    )
    with store.patient().change() as change:
        if change.state.chosen_scale == scale:
            return
        count, lowest, highest = change.connection.execute(outside).one()
        if count:
            raise PenchantError(
                f"The scale {scale} leaves out {counted(count, 'rating')} (from {lowest:g} to {highest:g}), "
                f"so it stays {change.state.scale}. Choose a wider one, or delete those first."
            )
        change.set_scale(scale)
        change.request_training()


def adopt_scale(store: Store, wanted: Scale) -> None:
    if store.state().chosen_scale is None:
        with store.change() as change:
            change.set_scale(change.state.chosen_scale or wanted)
    if (stored := store.state().scale) != wanted:
        raise PenchantError(
            f"PENCHANT_RATING_SCALE is {wanted}, but the stored ratings are on the scale {stored}. "
            f"Remove the setting, or change the stored scale with `penchant scale {wanted}`."
        )
