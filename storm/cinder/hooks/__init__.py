"""The calls of Cinder's volume manager that StorM has a say in."""
