"""The agents: one in each middle-box, and one on each gateway host."""
