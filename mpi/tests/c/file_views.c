/* Random views, memory types and hints, against a model of the file that every rank keeps.
 *
 * The model comes from MPI_Pack and MPI_Unpack. A byte's value follows from its offset and the trial,
 * so ranks may overlap, and a byte that nobody names must keep the value that it had. */

#include "file.h"

enum { ROOM = 1 << 16, TILES = 3 };

static unsigned long long seed;

static int below(int limit) {
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (seed >> 33) % limit;
}

/* A type of bytes whose TILES instances reach less than half of ROOM. */
static MPI_Datatype any_type(void) {
    MPI_Datatype type, resized;
    int kind = below(8), lens[40], starts[40], count = 1 + below(40), block = 1 + below(70);
    if (kind == 0) {
        OK(MPI_Type_contiguous(1 + below(9000), MPI_BYTE, &type));
    } else if (kind <= 2) {
        OK(MPI_Type_vector(count, block, block + below(kind == 1 ? 4 : 150), MPI_BYTE, &type));
    } else if (kind <= 5) {
        int sizes[3];
        for (int i = 0; i < 3; i++) {
            sizes[i] = 1 + below(20), lens[i] = 1 + below(sizes[i]);
            starts[i] = below(sizes[i] - lens[i] + 1);
        }
        OK(MPI_Type_create_subarray(3, sizes, lens, starts, MPI_ORDER_C, MPI_BYTE, &type));
    } else {
        for (int i = 0, end = 0; i < count; end = starts[i] + lens[i], i++)
            lens[i] = !i + below(block + 1), starts[i] = end + below(i == 7 ? 5000 : 30);
        OK(MPI_Type_indexed(count, lens, starts, MPI_BYTE, &type));
    }
    MPI_Aint low, extent;
    OK(MPI_Type_get_extent(type, &low, &extent));
    OK(MPI_Type_create_resized(type, 0, low + extent, &resized));
    OK(MPI_Type_free(&type));
    OK(MPI_Type_commit(&resized));
    return resized;
}

/* What one rank does in a trial. */
typedef struct {
    MPI_Datatype tile;
    int displacement, offset, count;
} Access;

static Access any_access(void) {
    Access it = {.tile = any_type()};
    int each;
    OK(MPI_Type_size(it.tile, &each));
    it.displacement = below(4) ? below(200) : below(ROOM / 4);
    it.offset = below(2) ? 0 : below(each * TILES);
    it.count = below(8) ? each * TILES - it.offset - below(2) * below(each * TILES - it.offset) : 0;
    return it;
}

/* Copies the bytes of the view from an image of the file to `stream`, or back. */
static void through_view(Access it, unsigned char *image, unsigned char *stream, int is_back) {
    int position = 0;
    image += it.displacement;
    if (is_back) OK(MPI_Unpack(stream, ROOM, &position, image, TILES, it.tile, WORLD));
    else OK(MPI_Pack(image, TILES, it.tile, stream, ROOM, &position, WORLD));
}

static MPI_File open_with_any_hints(void) {
    const char *prefixes[] = {"", "ufs:", "nfs:", "lustre:"}, *sizes[] = {"512", "1000", "4k", "1M"};
    const char *choices[] = {"automatic", "enable", "enable", "disable"}, *counts[] = {"1", "2", "99"};
    const char *switches[] = {"romio_cb_read", "romio_cb_write", "romio_ds_read", "romio_ds_write"};
    char name[80];
    MPI_Info info;
    MPI_File file;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "cb_buffer_size", sizes[below(4)]));
    OK(MPI_Info_set(info, "cb_nodes", counts[below(3)]));
    for (int i = 0; i < 4; i++) OK(MPI_Info_set(info, switches[i], choices[below(4)]));
    sprintf(name, "%s%s", prefixes[below(4)], path);
    OK(MPI_File_open(WORLD, name, NEW, info, &file));
    OK(MPI_Info_free(&info));
    return file;
}

/* Moves `it.count` bytes, which lie `spread` apart in memory, in one of the ways to call. */
static int move(MPI_File file, Access it, int is_write, int way, int spread, unsigned char *memory) {
    MPI_Datatype type = every(spread, MPI_BYTE);
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
#define ARGUMENTS file, it.offset, memory, it.count, type
    if (is_write) {
        if (way == 0) OK(MPI_File_write_at(ARGUMENTS, &status));
        if (way == 1) OK(MPI_File_iwrite_at_all(ARGUMENTS, &request));
        if (way >= 2) OK(MPI_File_write_at_all(ARGUMENTS, &status));
    } else {
        if (way == 0) OK(MPI_File_read_at(ARGUMENTS, &status));
        if (way == 1) OK(MPI_File_iread_at_all(ARGUMENTS, &request));
        if (way >= 2) OK(MPI_File_read_at_all(ARGUMENTS, &status));
    }
    OK(MPI_Type_free(&type));
    if (way == 1) OK(MPI_Wait(&request, &status));
    return count_of(&status, MPI_BYTE);
}

static void trial(MPI_File file, unsigned char *model, int *end) {
    static unsigned char fresh[ROOM], exists[ROOM], stream[ROOM], other[ROOM], memory[2 * ROOM];
    int salt = below(251), is_write = below(2), way = below(4), spread = 1 + below(2);
    for (int i = 0; i < ROOM; i++) fresh[i] = 1 + (i * 7 + salt) % 251, exists[i] = i < *end;
    Access mine = {0};
    for (int r = 0; r < size; r++) {
        Access it = any_access();
        if (is_write) {
            through_view(it, model, stream, 0);
            through_view(it, fresh, other, 0);
            memcpy(stream + it.offset, other + it.offset, it.count);
            through_view(it, model, stream, 1);
        }
        if (r == rank) mine = it;
        else OK(MPI_Type_free(&it.tile));
    }
    OK(MPI_File_set_view(file, mine.displacement, MPI_BYTE, mine.tile, "native", MPI_INFO_NULL));
    OK(MPI_File_set_atomicity(file, below(8) == 0));
    through_view(mine, model, stream, 0);
    memset(memory, 0xff, sizeof memory);
    if (is_write) {
        for (int i = 0; i < mine.count; i++) memory[i * spread] = stream[mine.offset + i];
        EQUAL(move(file, mine, 1, way, spread, memory), mine.count);
        for (int i = *end; i < ROOM; i++) *end = model[i] ? i + 1 : *end;
        EQUAL(contents(other, ROOM), *end);
        if (memcmp(other, model, *end))
            for (int i = 0; i < *end; i++) EQUAL(other[i], model[i]);
    } else {
        int due = 0;
        through_view(mine, exists, other, 0);
        while (due < mine.count && other[mine.offset + due]) due++;
        EQUAL(move(file, mine, 0, way, spread, memory), due);
        for (int i = 0; i <= mine.count * spread; i++)
            EQUAL(memory[i], i % spread || i / spread >= due ? 0xff : stream[mine.offset + i / spread]);
    }
    OK(MPI_Type_free(&mine.tile));
}

/* The standard asks for ascending views. Others are served too, in the order of the type. */
static void descending_view(void) {
    MPI_File file = open_file(NEW);
    MPI_Datatype tile;
    int values[3] = {3 * rank + 2, 3 * rank + 1, 3 * rank}, found[64];
    OK(MPI_Type_vector(3, 1, -1, MPI_INT, &tile));
    OK(MPI_Type_commit(&tile));
    OK(MPI_File_set_view(file, 12 * rank + 8, MPI_INT, tile, "native", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, values, 3, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(contents(found, sizeof found), 12 * size);
    for (int i = 0; i < 3 * size; i++) EQUAL(found[i], i);
    OK(MPI_Type_free(&tile));
    OK(MPI_File_close(&file));
}

/* Two phases over a terabyte must skip the windows that nobody has bytes in. */
static void far_apart(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Datatype tile;
    int values[4] = {rank, 10 + rank, 20 + rank, 30 + rank}, found[4];
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "romio_cb_read", "enable"));
    OK(MPI_Info_set(info, "romio_cb_write", "enable"));
    OK(MPI_Info_set(info, "cb_buffer_size", "512"));
    OK(MPI_File_open(WORLD, path, NEW, info, &file));
    OK(MPI_Type_create_hvector(4, 1, 1LL << 38, MPI_INT, &tile));
    OK(MPI_Type_commit(&tile));
    OK(MPI_File_set_view(file, 4 * rank, MPI_INT, tile, "native", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 0, values, 4, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, found, 4, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(!memcmp(found, values, sizeof values));
    OK(MPI_Type_free(&tile));
    OK(MPI_Info_free(&info));
    OK(MPI_File_close(&file));
}

/* More irregular runs than a rank describes at a time. */
static void many_runs(void) {
    enum { RUNS = 40000 };
    static int starts[RUNS];
    static unsigned char values[RUNS], found[RUNS * 2 * 8];
    MPI_File file = open_file(NEW);
    MPI_Datatype tile;
    for (int i = 0; i < RUNS; i++) starts[i] = 2 * (i * size + rank) + i % 3 % 2, values[i] = 1 + (i + rank) % 255;
    OK(MPI_Type_create_indexed_block(RUNS, 1, starts, MPI_BYTE, &tile));
    OK(MPI_Type_commit(&tile));
    OK(MPI_File_set_view(file, 0, MPI_BYTE, tile, "native", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 0, values, RUNS, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(contents(found, sizeof found) > starts[RUNS - 1]);
    for (int i = 0; i < RUNS; i++) CHECK(found[starts[i]] == values[i] && !found[starts[i] ^ 1]);
    OK(MPI_File_read_at_all(file, 0, found, RUNS, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(!memcmp(found, values, RUNS));
    OK(MPI_Type_free(&tile));
    OK(MPI_File_close(&file));
}

/* An argument is the number of files to try. */
int main(int argc, char **argv) {
    start_with_folder();
    for (int number = 0; number < (argc > 1 ? atoi(argv[1]) : 12); number++) {
        static unsigned char model[ROOM];
        int end = 0;
        seed = number;
        memset(model, 0, ROOM);
        MPI_File file = open_with_any_hints();
        for (int i = 0; i < 6; i++) trial(file, model, &end);
        OK(MPI_File_close(&file));
    }
    descending_view();
    far_apart();
    many_runs();
    return finish_with_folder();
}
