"""The recogniser in Keras: model, training and export."""
