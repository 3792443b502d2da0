"""A model or its measures as text, from the result alone."""
