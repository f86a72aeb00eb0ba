"""The certificates with which conductors and middle-boxes know each other."""
