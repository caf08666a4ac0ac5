"""A model's captions of, and answers about, the user's own video, with names in them."""
