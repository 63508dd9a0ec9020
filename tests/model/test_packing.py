import json

from penchant.model.model import Model
from tests.support.models import same_model


def test_a_packed_model_comes_back_the_same(model):
    arrays, numbers = model.pack()
    assert same_model(Model.unpack(arrays, json.loads(json.dumps(numbers))), model)
