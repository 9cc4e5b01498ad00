"""unzip_only.py DATA: decompress a file, and keep nothing."""

import sys

import pyarrow as pa

with pa.input_stream(sys.argv[1]) as stream:
    while stream.read_buffer(4 << 20).size:
        pass
