"""The panel of a project's chains."""
