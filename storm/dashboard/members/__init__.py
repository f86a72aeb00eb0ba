"""The tab and the dialogs about the members of a dispersed volume."""
