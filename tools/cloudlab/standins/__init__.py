"""What takes the place of kernel iSCSI and LVM, so that no module is needed.

No installed package is edited: each is plugged in by an option or a launcher.
"""
