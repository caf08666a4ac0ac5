"""Trains the compact captioner on a dataset's captions. `train.train_captioner` is the way in."""
