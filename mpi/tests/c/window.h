/* One window of any style, and the owner's way to its own part of it. */

#include "check.h"

#include <stdint.h>

enum { RANKS_MAX = 8 };

/* How the window is made. */
static struct style {
    int flavor, separate, swapped;
} style;

static MPI_Win win;
static char *base;
static MPI_Aint starts[RANKS_MAX];

/* Ranks count displacements in different units. */
static inline int unit_of(int owner) { return owner % 2 ? 1 : 4; }

/* The displacement of a byte of a rank's part. */
static inline MPI_Aint at(int owner, MPI_Aint byte) {
    if (style.flavor == MPI_WIN_FLAVOR_DYNAMIC) return MPI_Aint_add(starts[owner], byte);
    return byte / unit_of(owner);
}

static inline void barrier(void) { OK(MPI_Barrier(MPI_COMM_WORLD)); }

static inline int are_on_one_node(void) {
    int near;
    MPI_Comm node;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Comm_size(node, &near));
    OK(MPI_Comm_free(&node));
    return near == size;
}

/* Hints that last until the next call. A null key gives none. */
static inline MPI_Info hint(const char *key, const char *value) {
    static MPI_Info info = MPI_INFO_NULL;
    if (info != MPI_INFO_NULL) OK(MPI_Info_free(&info));
    OK(MPI_Info_create(&info));
    if (key) OK(MPI_Info_set(info, key, value));
    return info;
}

static inline MPI_Info style_hints(void) {
    MPI_Info info = hint("farside_memory_model", style.separate ? "separate" : "unified");
    int is_little = *(char *)&(int){1};
    if (style.swapped) OK(MPI_Info_set(info, "farside_byte_order", is_little ? "big" : "little"));
    return info;
}

static inline int attribute(int key) {
    int *value, found;
    OK(MPI_Win_get_attr(win, key, &value, &found));
    CHECK(found);
    return *value;
}

static inline void open_window(MPI_Aint bytes) {
    MPI_Aint start;
    MPI_Info info = style_hints();
    CHECK(size <= RANKS_MAX);
    switch (style.flavor) {
    case MPI_WIN_FLAVOR_CREATE:
        base = bytes ? calloc(bytes, 1) : NULL;
        OK(MPI_Win_create(base, bytes, unit_of(rank), info, MPI_COMM_WORLD, &win));
        break;
    case MPI_WIN_FLAVOR_ALLOCATE:
        OK(MPI_Win_allocate(bytes, unit_of(rank), info, MPI_COMM_WORLD, &base, &win));
        break;
    case MPI_WIN_FLAVOR_SHARED:
        OK(MPI_Win_allocate_shared(bytes, unit_of(rank), info, MPI_COMM_WORLD, &base, &win));
        break;
    default:
        OK(MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &win));
        OK(MPI_Win_attach(win, base = calloc(bytes + 1, 1), bytes));
        OK(MPI_Get_address(base, &start));
        OK(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD));
    }
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    EQUAL(attribute(MPI_WIN_CREATE_FLAVOR), style.flavor);
    EQUAL(attribute(MPI_WIN_MODEL), style.separate ? MPI_WIN_SEPARATE : MPI_WIN_UNIFIED);
}

static inline void close_window(void) {
    OK(MPI_Win_free(&win));
    CHECK(win == MPI_WIN_NULL);
    if (style.flavor == MPI_WIN_FLAVOR_CREATE || style.flavor == MPI_WIN_FLAVOR_DYNAMIC) free(base);
}

/* Whether the lane is so slow that little should be repeated. */
static inline int is_brief(void) { return getenv("BRIEF") != NULL; }

/* Runs `checks` in each style: of each flavour, memory model and byte order. A brief run takes one
 * style of each flavour, which between them have both models and both orders. */
static inline void in_each_style(void (*checks)(void)) {
    int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                     MPI_WIN_FLAVOR_SHARED};
    for (int i = 0, count = are_on_one_node() ? 14 : 12; i < count; i++) {
        style = (struct style){flavors[i / 4], .separate = i / 2 % 2, .swapped = i % 2};
        if (is_brief() && i != 0 && i != 7 && i != 10) continue;
        if (rank == 0)
            printf("flavor %d, separate %d, swapped %d\n", style.flavor, style.separate,
                   style.swapped);
        fflush(stdout);
        checks();
    }
}

/* Copies numbers of `width` bytes between the program's byte order and the window's. */
static inline void convert(void *to, const void *from, size_t bytes, size_t width) {
    for (size_t i = 0; i < bytes; i++)
        ((char *)to)[i] = ((const char *)from)[style.swapped ? i ^ (width - 1) : i];
}

/* Plain stores and loads of an int of this rank's part. */
static inline void store(int index, int value) { convert(base + 4 * index, &value, 4, 4); }

static inline int load(int index) {
    int value;
    convert(&value, base + 4 * index, 4, 4);
    return value;
}

/* All ranks set the start of their parts, between two barriers. */
static inline void set_all(const void *values, size_t bytes, size_t width) {
    barrier();
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win));
    if (values) convert(base, values, bytes, width);
    else memset(base, 0, bytes);
    OK(MPI_Win_unlock(rank, win));
    barrier();
}

#define SET_ALL(array) set_all(array, sizeof(array), sizeof *(array))
#define ZERO_ALL(bytes) set_all(NULL, bytes, 1)

/* Whether the start of this rank's part holds those values. */
static inline int holds(const void *values, size_t bytes, size_t width) {
    char *found = malloc(bytes);
    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    convert(found, base, bytes, width);
    OK(MPI_Win_unlock(rank, win));
    int same = !memcmp(found, values, bytes);
    free(found);
    return same;
}

/* After a barrier, `owner` finds the values at the start of its part. */
#define EXPECT(owner, type, ...)                                        \
    do {                                                                \
        type values_[] = {__VA_ARGS__};                                 \
        barrier();                                                      \
        CHECK(rank != (owner) || holds(values_, sizeof values_, sizeof(type))); \
    } while (0)

/* A group of the world's ranks, which the caller frees. */
static inline MPI_Group group_of(int count, const int *ranks) {
    MPI_Group world, group;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_incl(world, count, ranks, &group));
    OK(MPI_Group_free(&world));
    return group;
}
