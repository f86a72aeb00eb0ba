"""The tab and the dialogs about the copies of a replicated volume."""
