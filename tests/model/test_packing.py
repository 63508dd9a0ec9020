import json

from penchant.model.model import Model
from tests.support.models import dated_training, same_model


def test_a_packed_model_comes_back_the_same(model):
    for one in (model, dated_training().model):
        arrays, numbers = one.pack()
        assert same_model(Model.unpack(arrays, json.loads(json.dumps(numbers))), one)
