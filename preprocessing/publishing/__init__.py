"""Sharing a dataset on the Hugging Face Hub without its frames, and putting them back."""
