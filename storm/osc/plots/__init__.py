"""What ``--plot`` draws. Only this needs matplotlib, which is optional."""

from storm.osc.plots import insight
from storm.osc.plots import leakage
from storm.osc.plots import pages

__all__ = ['insight', 'leakage', 'pages']
