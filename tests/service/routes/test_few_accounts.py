"""What five accounts can do for an item."""

import numpy as np

from penchant.store.events import Rating
from penchant.synthetic import generate
from penchant.trainer.background.job import train_once
from penchant.trainer.options import TrainingOptions, TrainingRequest
from tests.support.client import ids_of
from tests.support.models import UNTUNED
from tests.support.service import running_service
from tests.support.stored import write


def test_five_accounts_do_not_lift_an_item_into_the_top_ten_but_many_do(tmp_path):
    data = generate(200, 300, 12_000).data
    rows = zip(data.users.tolist(), data.items.tolist(), data.values.tolist(), strict=True)
    popular = np.argsort(-np.bincount(data.items))[:20]
    with running_service(tmp_path) as service:
        api = service.api
        write(service.store, *(Rating(f"u{user}", f"i{item}", value) for user, item, value in rows))
        choice = TrainingOptions("dwbmf", "default", {name: str(value) for name, value in UNTUNED.items()})
        train_once(service.store, service.settings, TrainingRequest(choice))
        service.train()

        def reach(item):
            """Return the share of users who have it in their top ten."""
            lists = [api.get("recommend", f"u{user}", rank_by="rating") for user in range(100, 140)]
            for ratings in ([one["rating"] for one in answer["items"]] for answer in lists):
                assert ratings == sorted(ratings, reverse=True)
            return np.mean([item in ids_of(answer) for answer in lists])

        # Accounts that rate other items low make their five stars count for more.
        api.rate_all([(f"fake-{n}", f"i{item}", 2) for n in range(5) for item in popular])
        service.train()
        api.rate_all([(f"fake-{n}", "pushed", 5) for n in range(5)])
        assert api.predict("nobody", "pushed")["rating"] > api.predict("nobody", "nothing")["rating"] + 0.1
        assert reach("pushed") <= 0.05
        service.train()
        assert reach("pushed") <= 0.05

        api.rate_all([(f"u{n}", "acclaimed", 5) for n in range(40)])
        assert reach("acclaimed") >= 0.3
        service.train()
        assert reach("acclaimed") >= 0.3
