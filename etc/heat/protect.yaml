# An environment for the examples. Heat replaces a volume when a property such
# as its availability zone changes, and deletes the old one's data. With this,
# such an update fails.
resource_registry:
  resources:
    volume:
      restricted_actions: replace
