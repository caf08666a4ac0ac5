"""Whatever makes Shots. Installed as `bac_preprocessing`."""
