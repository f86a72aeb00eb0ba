"""Tests of a cloud's StorM from outside, for Tempest to run."""
