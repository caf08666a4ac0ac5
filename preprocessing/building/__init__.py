"""From footage and a cast to a dataset. `build.build_dataset` is the way in.

Nothing is imported here, because `bac --help` loads this package's commands.
"""
