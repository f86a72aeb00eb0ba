import storm.conf


def test_configurations_share_no_overrides():
    changed, other = storm.conf.new(), storm.conf.new()
    changed.set_override('max_limit', 1, 'api')
    assert (changed.api.max_limit, other.api.max_limit) == (1, 1000)
