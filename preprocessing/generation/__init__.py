"""A VLM writes a dataset's captions and questions. `generate.generate_text` is the way in."""
