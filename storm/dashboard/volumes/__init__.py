"""The pages and dialogs about a volume in a chain."""
