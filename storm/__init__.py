"""StorM: tenant-defined services between a VM and its block volumes."""
