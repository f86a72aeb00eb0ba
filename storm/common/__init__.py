"""What several of StorM's servers share."""
