"""The panel of ransomware incidents."""
