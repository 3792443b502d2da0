"""Rewrites docs/reference.md, and the pictures of docs/course.md by running that page on the stand-in data."""

import tempfile
from pathlib import Path

import reference
from pages import DOCS, Reader, examples
from PIL import Image


def draw_course_pictures():
    with tempfile.TemporaryDirectory() as clone:
        reader = Reader(Path(clone))
        for example in examples(DOCS / "course.md"):
            reader.run(example)
        for picture in reader.folder.glob("*.png"):
            # A palette makes a chart about a third of the size.
            with Image.open(picture) as image:
                image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / picture.name, optimize=True)


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference.page(), "utf-8")
    draw_course_pictures()
