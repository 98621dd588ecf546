"""nuclei.h5ad: the table as AnnData, for scanpy, squidpy and SpatialData."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ostrich.atomic import writing
from ostrich.cell_types.scores import UNCLASSIFIED
from ostrich.results.columns import mean_columns
from ostrich.results.files import FORMAT
from ostrich.results.parquet import Table

_NULLABLE = {pa.bool_(): pd.BooleanDtype(), pa.int8(): pd.Int8Dtype()}


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), "; ")
    if pa.types.is_string(column.type):
        texts = column.fill_null(UNCLASSIFIED).to_numpy()
        return pd.Series(pd.Categorical(texts, pd.Index(sorted(set(texts)), object)))
    return column.to_pandas(types_mapper=_NULLABLE.get if column.null_count else None)


def as_anndata(table: Table, mpp: tuple[float, float]) -> anndata.AnnData:
    """Nuclei of a type that ends in a star are left out, as they are of all figures."""
    means, rows = mean_columns(table.names), np.flatnonzero(table.counted())
    x = np.empty((len(rows), len(means)), np.float32)
    for n, name in enumerate(means):
        x[:, n] = table.column(name)[rows]
    others = [name for name in table.names if name not in (*means, "uuid", "geometry")]
    # HDF5 takes a slash in a name for a folder.
    obs = pd.DataFrame(
        {name.replace("/", "_"): _series(table.take(rows, [name])[name]) for name in others}
    )
    obs.index = pd.Index(table.column("uuid")[rows], object, name="uuid")
    var = pd.DataFrame(
        list(means.values()), pd.Index(means, object), ["channel", "compartment"], object
    )
    spatial = {"spatial": table.centroids()[rows] * mpp}
    return anndata.AnnData(x, obs, var, {"ostrich": {"format": FORMAT}}, obsm=spatial)


def write_h5ad(path: Path, table: Table, mpp: tuple[float, float]) -> None:
    with writing(path) as unfinished:
        as_anndata(table, mpp).write_h5ad(unfinished)
