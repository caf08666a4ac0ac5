"""Long video: windows as a dataset, timed captions from any model, and the files that hold them."""
