"""The tab about a volume's classes, its cache and its lifetimes."""
