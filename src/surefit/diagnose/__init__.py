"""Diagnosis: validation, the verdict, leakage and checks of assumptions, and the refits that the report draws."""
