"""The tab about what captured members of a dispersed volume would reveal."""
