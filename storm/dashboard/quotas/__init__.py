"""The admin's panel of quotas."""
