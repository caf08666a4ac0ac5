"""Captions, questions and masks from 3D tracks. `build.build_streets` is the way in."""
