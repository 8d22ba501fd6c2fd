/* Every predefined type under every operation that the standard allows it (MPI 5.0, section 6.9.2),
 * in each call that is atomic. What MPI_Reduce_local gives is right. */

#include "window.h"

/* The standard's groups of types. */
enum { C_INTEGER = 1, INTEGER = 2, FLOATING = 4, LOGICAL = 8, COMPLEX = 16, BYTE = 32, PAIR = 64 };
enum { TEXT = 128, ANY = 255, ORDERED = C_INTEGER | INTEGER | FLOATING };
enum { BITS = C_INTEGER | INTEGER | BYTE, TRUTHS = C_INTEGER | LOGICAL };

static const struct {
    int group;
    MPI_Datatype types[19];
} groups[] = {
    {C_INTEGER, {MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR, MPI_SHORT, MPI_UNSIGNED_SHORT, MPI_INT,
                 MPI_UNSIGNED, MPI_LONG, MPI_UNSIGNED_LONG, MPI_LONG_LONG, MPI_UNSIGNED_LONG_LONG,
                 MPI_INT8_T, MPI_UINT8_T, MPI_INT16_T, MPI_UINT16_T, MPI_INT32_T, MPI_UINT32_T,
                 MPI_INT64_T, MPI_UINT64_T}},
    {INTEGER, {MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16,
               MPI_AINT, MPI_OFFSET, MPI_COUNT}},
    {FLOATING, {MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL2,
                MPI_REAL4, MPI_REAL8, MPI_REAL16}},
    {LOGICAL, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL, MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4,
               MPI_LOGICAL8, MPI_LOGICAL16}},
    {COMPLEX, {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
               MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX,
               MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16,
               MPI_COMPLEX32}},
    {BYTE, {MPI_BYTE}},
    {PAIR, {MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT,
            MPI_LONG_DOUBLE_INT, MPI_2INTEGER, MPI_2REAL, MPI_2DOUBLE_PRECISION}},
    {TEXT, {MPI_CHAR, MPI_WCHAR, MPI_CHARACTER}},
};

static const struct {
    MPI_Op op;
    int groups;
} ops[] = {
    {MPI_MAX, ORDERED}, {MPI_MIN, ORDERED}, {MPI_SUM, ORDERED | COMPLEX},
    {MPI_PROD, ORDERED | COMPLEX}, {MPI_LAND, TRUTHS}, {MPI_LOR, TRUTHS}, {MPI_LXOR, TRUTHS},
    {MPI_BAND, BITS}, {MPI_BOR, BITS}, {MPI_BXOR, BITS}, {MPI_MAXLOC, PAIR}, {MPI_MINLOC, PAIR},
    {MPI_REPLACE, ANY}, {MPI_NO_OP, ANY},
};

enum { COUNT = 3, ROOM = COUNT * 32 };
typedef struct { _Alignas(32) unsigned char bytes[ROOM]; } Values;

static int next;
static MPI_Datatype type;
static char name[MPI_MAX_OBJECT_NAME];

/* Read as floats of any width, these bytes are ordinary numbers. */
static Values values(int salt, int group) {
    Values made;
    for (int i = 0; i < ROOM; i++) {
        int byte = group == LOGICAL ? (i + salt) / 2 % 2 : 0x80 | (i * 7 + salt * 11) % 0x3d;
        made.bytes[i] = byte;
    }
    return made;
}

static void expect(const Values *found, const Values *wanted, int count, const char *call, int op) {
    char packed[2][ROOM];
    int ends[2] = {0, 0};
    OK(MPI_Pack(found, count, type, packed[0], ROOM, &ends[0], MPI_COMM_SELF));
    OK(MPI_Pack(wanted, count, type, packed[1], ROOM, &ends[1], MPI_COMM_SELF));
    if (memcmp(packed[0], packed[1], ends[0])) FAIL("%s of %s with operation %d", call, name, op);
}

static void set(const Values *from) {
    OK(MPI_Put(from, COUNT, type, next, at(next, 0), COUNT, type, win));
    OK(MPI_Win_flush(next, win));
}

static void expect_target(const Values *wanted, const char *call, int op) {
    Values found;
    OK(MPI_Win_flush(next, win));
    OK(MPI_Get(&found, COUNT, type, next, at(next, 0), COUNT, type, win));
    OK(MPI_Win_flush(next, win));
    expect(&found, wanted, COUNT, call, op);
}

static Values combined(Values target, Values operand, int count, MPI_Op op) {
    MPI_Aint lb, extent;
    OK(MPI_Type_get_extent(type, &lb, &extent));
    if (op != MPI_NO_OP && op != MPI_REPLACE) OK(MPI_Reduce_local(&target, &operand, count, type, op));
    if (op != MPI_NO_OP) memcpy(&target, &operand, count * extent);
    return target;
}

static void updates(int group, int index) {
    MPI_Op op = ops[index].op;
    MPI_Aint place = at(next, 0);
    Values before = values(0, group), operand = values(1, group), fetched = {0};
    Values all = combined(before, operand, COUNT, op), first = combined(before, operand, 1, op);
    set(&before);
    OK(MPI_Fetch_and_op(&operand, &fetched, type, next, place, op, win));
    expect_target(&first, "MPI_Fetch_and_op", index);
    expect(&fetched, &before, 1, "the result of MPI_Fetch_and_op", index);
    set(&before);
    OK(MPI_Get_accumulate(&operand, COUNT, type, &fetched, COUNT, type, next, place, COUNT, type, op, win));
    expect_target(&all, "MPI_Get_accumulate", index);
    expect(&fetched, &before, COUNT, "the result of MPI_Get_accumulate", index);
    if (op == MPI_NO_OP) return;
    set(&before);
    OK(MPI_Accumulate(&operand, COUNT, type, next, place, COUNT, type, op, win));
    expect_target(&all, "MPI_Accumulate", index);
}

static void swaps(int group) {
    Values before = values(0, group), new = values(2, group), fetched = {0};
    Values after = combined(before, new, 1, MPI_REPLACE);
    set(&before);
    for (int matches = 0; matches < 2; matches++) {
        OK(MPI_Compare_and_swap(&new, matches ? &before : &new, &fetched, type, next, at(next, 0), win));
        expect_target(matches ? &after : &before, "MPI_Compare_and_swap", matches);
        expect(&fetched, &before, 1, "the result of MPI_Compare_and_swap", matches);
    }
}

/* A created window is served by its owner, and an allocated one is mapped by its node. To save time,
 * a dynamic one gets one byte order. */
static void every_type(void) {
    if (style.flavor == MPI_WIN_FLAVOR_DYNAMIC && style.swapped) return;
    open_window(ROOM);
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
    for (size_t g = 0; g < sizeof groups / sizeof *groups && rank == 0; g++) {
        for (int t = 0, group = groups[g].group; (type = groups[g].types[t]); t++) {
            OK(MPI_Type_get_name(type, name, &(int){0}));
            for (size_t o = 0; o < sizeof ops / sizeof *ops; o++)
                if (ops[o].groups & group) updates(group, o);
            if (group & (BITS | LOGICAL)) swaps(group);
        }
    }
    OK(MPI_Win_unlock(next, win));
    close_window();
}

int main(void) {
    start();
    next = (rank + 1) % size;
    in_each_style(every_type);
    return finish();
}
