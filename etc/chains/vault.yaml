# A chain for a server's data: watched, encrypted and kept in two copies.
#
#   openstack storm chain create --file etc/chains/vault.yaml --wait
version: 1
name: vault
description: Watched, encrypted and kept in two copies
services:
  # From the VM towards the storage.
  - name: monitor
    options:
      watch:
        - /etc
        - /home/*/.ssh
      alert: /etc/shadow
      ransomware: snapshot
      rules:
        file: ../rules/ganiw.rules
  - name: encrypt
    options:
      discard: on
  - name: replicate
    options:
      copies: 2
