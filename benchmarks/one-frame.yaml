frames: 1
