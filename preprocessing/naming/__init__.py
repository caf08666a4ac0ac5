"""Proposes names for anonymous faces, from what their video says and shows. `name.propose_names` is the way in."""
