"""A model or its measures as text. Everything here works from what `to_dict` returns."""
