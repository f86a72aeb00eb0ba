from storm.dashboard.leakage import plot


def row(captured, **shares):
    return {'captured': captured, **dict.fromkeys(plot.SHARES), **shares}


def test_only_what_was_measured_is_drawn_from_nothing_on():
    rows = [row(1, blocks=0.5, files=0), row(2, blocks=1, files=1)]
    drawn = plot.of(rows, members=2)
    assert drawn.lines == {
        'blocks': 'M0 100L50.00 50.00L100.00 0.00',
        'files': 'M0 100L50.00 100.00L100.00 0.00',
    }
    assert drawn.counts == [('0.00', 0), ('50.00', 1), ('100.00', 2)]
    assert (drawn.values[0], drawn.values[-1]) == (
        ('100', '0%'),
        ('0', '100%'),
    )


def test_a_box_that_names_no_members_gets_an_empty_plot():
    assert plot.of([], members=0).lines == {}
