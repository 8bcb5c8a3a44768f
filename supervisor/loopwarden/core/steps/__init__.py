"""The steps that a lane's agenda is made of."""
