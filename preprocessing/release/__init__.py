"""The layout in which the paper's authors released their data: `importing` reads it, `exporting` writes it.

Nothing is imported here, because `bac --help` loads this package's commands.
"""
