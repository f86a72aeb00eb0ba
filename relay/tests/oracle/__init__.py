"""Judging a view by the kernel's ext4 and by debugfs."""
