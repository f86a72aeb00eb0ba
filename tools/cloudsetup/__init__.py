"""Fitting StorM into a development cloud: its settings and its resources.

The DevStack plugin runs this as a program, and the lab imports it. So what the
lab's tests show of these settings holds for DevStack's too. Every step may be
repeated.
"""
