# An environment for the examples. Heat replaces a volume that has failed a
# stack check, and so deletes its data. With this, such an update fails.
resource_registry:
  resources:
    volume:
      restricted_actions: replace
