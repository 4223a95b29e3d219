"""The HDF5 layout of a dataset, as docs/datasets.md describes it."""

from powersim.support.hdf5 import Format

DATASET = Format("powersim-dataset", 1)

USABLE_STATUS = "ok"
