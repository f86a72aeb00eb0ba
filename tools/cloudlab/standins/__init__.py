"""What takes the place of kernel iSCSI, LVM and SSH in the lab.

No installed package is edited: each is plugged in by an option or a launcher.
"""
