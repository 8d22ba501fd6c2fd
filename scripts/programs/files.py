"""Writes an array by columns through h5py, netCDF-4 and PnetCDF, and reads it back by rows."""

import h5py
import netCDF4
import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
SIDE = 24 * WORLD.size
WHOLE = np.arange(SIDE * SIDE, dtype="f8").reshape(SIDE, SIDE)
MINE = slice(WORLD.rank * 24, (WORLD.rank + 1) * 24)


def hdf5(**layout: object) -> None:
    with h5py.File("array.h5", "w", driver="mpio", comm=WORLD) as file:
        array = file.create_dataset("array", WHOLE.shape, WHOLE.dtype, **layout)
        with array.collective:
            array[:, MINE] = WHOLE[:, MINE]
        file.create_dataset("ranks", (WORLD.size,), "i4")[WORLD.rank] = WORLD.rank
    with h5py.File("array.h5", "r", driver="mpio", comm=WORLD) as file:
        array = file["array"]
        with array.collective:
            assert np.array_equal(array[MINE], WHOLE[MINE])
    with h5py.File("array.h5", "r") as file:  # with no MPI
        assert np.array_equal(file["array"], WHOLE)
        assert list(file["ranks"]) == list(range(WORLD.size))
    WORLD.Barrier()


def netcdf(kind: str) -> None:
    with netCDF4.Dataset("array.nc", "w", format=kind, parallel=True, comm=WORLD) as file:
        file.createDimension("time", None)
        file.createDimension("side", SIDE)
        array = file.createVariable("array", "f8", ("time", "side", "side"))
        array.set_collective(True)
        for time in range(3):
            array[time, :, MINE] = time * WHOLE[:, MINE]
    with netCDF4.Dataset("array.nc", parallel=True, comm=WORLD) as file:
        file["array"].set_collective(True)
        assert np.array_equal(file["array"][2, MINE], 2 * WHOLE[MINE])
    with netCDF4.Dataset("array.nc") as file:  # with no MPI
        assert np.array_equal(file["array"][:], [time * WHOLE for time in range(3)])
    WORLD.Barrier()


hdf5()
hdf5(chunks=(10, 10))
hdf5(chunks=(10, 10), compression="gzip")
netcdf("NETCDF4")
netcdf("NETCDF3_64BIT_DATA")  # which PnetCDF serves
