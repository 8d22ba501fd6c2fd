/* A scratch folder for the tests of files, and a way to look at a file that does not go through MPI. */

#define _GNU_SOURCE
#include "check.h"

#include <fcntl.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NEW (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

static char folder[] = "/tmp/farside files XXXXXX", path[64];

/* Starts MPI. `path` is then the name of a file that does not exist, in a folder of its own. */
static inline void start_with_folder(void) {
    start();
    if (rank == 0) CHECK(mkdtemp(folder));
    OK(MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD));
    sprintf(path, "%s/data", folder);
}

/* What main returns. No file may be left. */
static inline int finish_with_folder(void) {
    OK(MPI_Barrier(WORLD));
    if (rank == 0) EQUAL(rmdir(folder), 0);
    return finish();
}

static inline MPI_File open_file(int amode) {
    MPI_File file;
    OK(MPI_File_open(WORLD, path, amode, MPI_INFO_NULL, &file));
    return file;
}

/* Collective. Reads up to `room` bytes of the file, and returns how many it has. */
static inline long contents(void *bytes, size_t room) {
    OK(MPI_Barrier(WORLD));
    int descriptor = open(path, O_RDONLY);
    long found = read(descriptor, bytes, room);
    close(descriptor);
    OK(MPI_Barrier(WORLD));
    return found;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    OK(MPI_Get_count(status, type, &count));
    return count;
}

/* A committed type with one `unit` in every `period`. */
static inline MPI_Datatype every(int period, MPI_Datatype unit) {
    MPI_Datatype type;
    MPI_Aint low, extent;
    OK(MPI_Type_get_extent(unit, &low, &extent));
    OK(MPI_Type_create_resized(unit, 0, period * extent, &type));
    OK(MPI_Type_commit(&type));
    return type;
}

/* Gives each rank every `size`-th int of the file. */
static inline void interleave(MPI_File file) {
    MPI_Datatype tile = every(size, MPI_INT);
    OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, tile, "native", MPI_INFO_NULL));
    OK(MPI_Type_free(&tile));
}
