"""The recognisers in Keras: their networks, training and export."""
