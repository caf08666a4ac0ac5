"""Drawn shots whose answers are exact, and the demo set made of them."""

from .dataset import demo_folder, synthesize

__all__ = ["demo_folder", "synthesize"]
