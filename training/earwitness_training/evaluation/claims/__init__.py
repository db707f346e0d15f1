"""Studies of other recognisers' claims."""
