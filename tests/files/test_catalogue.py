import pytest

from penchant.errors import PenchantError, Unavailable
from penchant.items import Edit
from penchant.store import catalogue
from penchant.store.bulk.catalogue import merge_items
from penchant.store.bulk.merging import Policy
from penchant.store.database import Store
from penchant.store.erasure import erase_items
from penchant.store.restoring import renew_epoch


def described(load):
    return {id: (item.title, item.categories) for id, item in load.items().items()}


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n01,"Tale, The",Action|Comedy\n2,"""Up"" II",(no genres listed)\n',
        '01::Tale, The::Action|Comedy\n2::"Up" II::\n',
        'id\tname\tcategory\n01\tTale, The\tAction | Comedy\n2\t"Up" II\t\n',
        'id,title,tags\n01,"Tale, The","{Action,""Comedy""}"\n2,"""Up"" II",{}\n',
        '[{"id": "01", "title": "Tale, The", "tags": ["Action", "Comedy"]},'
        '{"id": 2, "title": "\\"Up\\" II"}]',
    ],
)
def test_catalogues_are_read_as_they_come(read, text):
    assert read(text, subject="items") == {"added": 2}
    assert described(read) == {"01": ("Tale, The", ["Action", "Comedy"]), "2": ('"Up" II', [])}


def test_fields_that_the_file_lacks_stay(load):
    load('item,title,group,hidden,attributes\na,Old,g,true,"{""size"": 1}"\n', subject="items")
    text = "item,title,price,code,cost\na,Older,,,\na,New,12.5,007,3\n"
    assert load(text, subject="items", attributes=["price", "code"]) == {"replaced": 1}
    state = load.store.state()
    assert load(text, subject="items", attributes=["price", "code"]) == {"same": 1}
    assert load("item,title\nb,Dry\n", Policy(dry_run=True), subject="items") == {"added": 1}
    assert load.store.state() == state
    load('{"item": "a", "group": null}\n{"item": "b", "title": "B"}', subject="items")
    assert load.items()["a"][2:7] == ("New", [], None, True, {"size": 1, "price": 12.5, "code": "007"})


def test_categories_with_commas_need_a_decision(read):
    text = 'item,categories\na,"Home, Garden"\n'
    with pytest.raises(PenchantError, match="--category-separator"):
        read(text, subject="items")
    read(text, subject="items", category_separator=",")
    assert described(read) == {"a": (None, ["Home", "Garden"])}


def test_bad_items_are_named_by_line(read):
    text = f"item,title,hidden,attributes\na,{'x' * 1001},,\nb,,maybe,\nc,,,[1]\n,d,,\n"
    with pytest.raises(PenchantError, match=r"(?s)4 bad.*2: the title.*3: hidden.*4: the attr.*5: the item"):
        read(text, subject="items")


def test_attributes_that_are_amounts_become_numbers_or_bad_rows(read):
    read("item;n\na;12,5\nb;3E+00\nc;n/a\nd;3E5\n", subject="items", attributes=["n"])
    assert [item.attributes.get("n") for item in read.items().values()] == [12.5, 3, None, "3E5"]
    with pytest.raises(PenchantError, match=r"(?s)5 bad rows.*plain number"):
        read("item;n\na;$3\nb;1,250\nc;1.250,75\nd;１２\nThe end\n", subject="items", attributes=["n"])


def test_a_failed_calculation_is_no_attribute(read):
    with pytest.raises(PenchantError, match=r"(?s)2 bad rows.*#DIV/0!.*-inf"):
        read("item,n\na,#DIV/0!\nb,-inf\nc,info\n", subject="items", attributes=["n"])


def test_a_list_of_ids_is_a_catalogue(read):
    read('item id\n"a b"\nc, d\ne\n', subject="items")
    assert list(read.items()) == ["a b", "c, d", "e"]


def test_a_deleted_item_comes_back_only_on_request(load):
    load("item,title\na,A\n", subject="items")
    erase_items(load.store, ["a"])
    assert load("item,title\na,A\n", subject="items") == {"conflict": 1}
    assert load("item,title\na,A\n", Policy("replace"), subject="items") == {"added": 1}


def test_only_an_import_that_writes_waits_for_the_lock(load, settings):
    load("item,title\na,A\n", subject="items")
    with Store(settings, timeout=0.2) as hasty, load.store.change():
        assert merge_items(hasty, [Edit("a", {"title": "A"})], Policy()) == {"same": 1}
        assert merge_items(hasty, [Edit("a", {"title": "B"})], Policy(dry_run=True)) == {"replaced": 1}
        with pytest.raises(Unavailable):
            merge_items(hasty, [Edit("a", {"title": "B"})], Policy())


def test_an_edit_during_an_import_is_not_lost(load):
    def edits():
        yield from (Edit(id, {"title": "Imported"}) for id in "abc")
        catalogue.edit(load.store, [Edit(id, {"categories": ["sf"]}) for id in "ac"])

    load("item,title\na,A\nb,B\n", subject="items")
    merge_items(load.store, edits(), Policy())
    assert described(load) == {"a": ("Imported", ["sf"]), "b": ("Imported", []), "c": ("Imported", ["sf"])}


def test_a_restore_during_an_import_stops_it(load):
    def edits():
        yield Edit("a", {"title": "B"})
        renew_epoch(load.store)

    load("item,title\na,A\n", subject="items")
    with pytest.raises(PenchantError, match="restored meanwhile"):
        merge_items(load.store, edits(), Policy())
    assert described(load) == {"a": ("A", [])}


def test_an_item_that_is_deleted_during_an_import_stays_deleted(load):
    def edits():
        yield Edit("a", {"title": "B"})
        erase_items(load.store, ["a"])

    load("item,title\na,A\n", subject="items")
    merge_items(load.store, edits(), Policy())
    assert load.items() == {}
