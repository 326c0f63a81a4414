import os
import tempfile

from srcdiff.driver.stages import passes
from srcdiff.ir.validate import validate

# Machine code is cached in a folder that goes away with the tests.
CACHE = tempfile.TemporaryDirectory()
os.environ["SRCDIFF_CACHE_DIR"] = CACHE.name


def validate_after(name, block):
    try:
        validate(block)
    except AssertionError as error:
        raise AssertionError(f"`{name}` left the core invalid: {error}") from None


passes.OBSERVERS.append(validate_after)
