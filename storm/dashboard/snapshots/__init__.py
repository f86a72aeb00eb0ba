"""The tab and the dialogs about the snapshots and clones of a volume."""
