import itertools

from storm.rpc import box
from storm.standalone import boxes
from storm.standalone.layout import Layout


def test_boxes_stop_from_first_to_last(tmp_path, monkeypatch):
    layout = Layout(tmp_path)
    found = [boxes.Box(layout, name) for name in 'abc']
    monkeypatch.setattr(boxes, 'present', lambda _: found)

    def orders(self):
        place = line.index(self.id)
        volume = box.Volume(
            binding_id='binding',
            task=box.Task.SERVE,
            listen=f'10.0.0.{place}:3260',
            url=f'iscsi://link@10.0.0.{place + 1}:3260/iqn.a/1',
            initiator_name='',
            serial='',
        )
        return (volume,)

    monkeypatch.setattr(boxes.Box, 'orders', orders)
    for line in itertools.permutations('abc'):
        assert tuple(each.id for each in boxes.in_path_order(layout)) == line
