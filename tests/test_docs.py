import re

import pandas as pd
import pytest

from penchant.trainer.hyperparameters import Hyperparameters
from tests.support.repository import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_hyperparameter_is_described():
    page = (ROOT / "docs/training.md").read_text()
    assert [name for name in Hyperparameters.model_fields if f"`{name}`" not in page] == ["algorithm"]


def test_the_readmes_use_of_the_library_runs():
    [code] = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    rows = [("ann", "dune", 5), ("bob", "dune", 4), ("bob", "solaris", 5), ("bob", "heat", 1)]
    names = {"ratings": pd.DataFrame(rows, columns=["user", "item", "rating"])}
    exec(code, names)
    assert [one.item for one in names["model"].recommend("ann")] == ["heat"]
