"""The drivers for a cloud: Nova, Neutron, Cinder and Barbican."""
