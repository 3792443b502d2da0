"""The HTML report and its charts. Importing this package imports neither matplotlib nor Jinja2."""
