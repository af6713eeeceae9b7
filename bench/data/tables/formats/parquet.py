"""Parquet, read by pyarrow."""

from io import BytesIO
from pathlib import Path

from bench.data.tables.frames import frame_to_sheet
from bench.data.tables.sheet import Reading, Sheet, check_size
from bench.errors import UserError, import_extra
from bench.textfile import read_bytes


def read_parquet(path: Path, reading: Reading) -> Sheet:
    """An index with a name is a column, as it would be in a CSV file."""
    parquet = import_extra("pyarrow.parquet", "tables", "Reading Parquet")
    data = read_bytes(path)
    try:
        file = parquet.ParquetFile(BytesIO(data), coerce_int96_timestamp_unit="us")  # in ns, Spark's years wrap
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    except UserError:
        raise
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is not a valid Parquet file ({error}).") from None
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return frame_to_sheet(frame, path.name, reading.expected)
