"""How StorM as a whole is doing, as seen from outside its services."""
