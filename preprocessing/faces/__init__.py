"""Finding faces, following them through a shot, and deciding who they are."""
