def register():
    return []
