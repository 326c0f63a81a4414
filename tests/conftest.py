import os
import tempfile

# Machine code is cached in a folder that goes away with the tests.
CACHE = tempfile.TemporaryDirectory()
os.environ["SRCDIFF_CACHE_DIR"] = CACHE.name
