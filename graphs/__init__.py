"""The deployment: the agents, their tools and their models."""
