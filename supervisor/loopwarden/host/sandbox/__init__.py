"""Confinement: what a lane's commands may touch, and the means of holding them to it."""
