/* Reductions on three ranks of elements that span so many MiB: their values, and their scratch.
 * With a second argument it tries every case, and not just a sample. */

#include "forms.h"
#include <malloc.h>
#include <stdint.h>

/* An element is rows, each with a gap at its end if `used` is less than all of it. */
enum { ROW = 4096, GAP = 0xee, COUNT = 2, MOST = 3 * COUNT, ROOT = 1 };
enum { REDUCE, ALLREDUCE, SCATTER_BLOCK, SCATTER, SCAN, EXSCAN, KINDS };
static size_t rows, used;
static uint8_t *input, *output;
static long long limit, private_before, shared_before;

/* The bytes in a line of one of this process's files. */
static long long figure(const char *path, const char *name) {
    char line[256];
    long long kib = -1;
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name))) kib = atoll(line + strlen(name));
    CHECK(!fclose(file) && kib >= 0);
    return kib * 1024;
}

static long long peak(void) { return figure("/proc/self/status", "VmHWM:"); }
static long long private_bytes(void) { return figure("/proc/self/status", "RssAnon:"); }

/* Ranks map each other's streams, which are equally long. So each has the mean. */
static long long shared_bytes(void) {
    OK(MPI_Barrier(WORLD));
    long long bytes = figure("/proc/self/smaps_rollup", "Pss_Shmem:");
    OK(MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG_LONG, MPI_SUM, WORLD));
    return bytes / size;
}

static void check_scratch(long long bytes) {
    if (limit && bytes >= limit) FAIL("%lld bytes of scratch in form %d, with rows of %zu", bytes, form, used);
}

/* A plan keeps all its scratch until it is freed. */
static int measure_and_free(MPI_Request *plan) {
    check_scratch(private_bytes() - private_before + shared_bytes() - shared_before);
    return MPI_Request_free(plan);
}
#define MPI_Request_free measure_and_free

/* Even rows are the left operand's and odd ones the right's, but their first bytes are added. */
static void weave(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (size_t row = 0; row < *count * rows; row++) {
        uint8_t *left = (uint8_t *)in + row * ROW, *right = (uint8_t *)inout + row * ROW;
        right[0] += left[0];
        if (row % 2 == 0) memcpy(right + 1, left + 1, used - 1);
    }
}

static uint8_t value(int from, size_t row) { return 1 + from + 5 * (row % 251) + row / rows; }

static void fill(uint8_t *bytes, int count) {
    memset(bytes, GAP, count * rows * ROW);
    for (size_t row = 0; row < count * rows; row++) memset(bytes + row * ROW, value(rank, row), used);
}

/* The output has `count` elements from the `first`, reduced over so many `ranks`. */
static void expect(int first, int count, int ranks) {
    uint8_t due[ROW];
    memset(due, GAP, ROW);
    for (size_t at = 0; at < count * rows; at++) {
        size_t row = first * rows + at;
        memset(due, value(row % 2 ? ranks - 1 : 0, row), used);
        due[0] = 0;
        for (int from = 0; from < ranks; from++) due[0] += value(from, row);
        CHECK(!memcmp(output + at * ROW, due, ROW));
    }
}

static void reduce(int kind, int in_place, MPI_Datatype type, MPI_Op op) {
    const int counts[] = {1, 3, 2}, firsts[] = {0, 1, 4};
    in_place &= kind != REDUCE || rank == ROOT;
    const void *from = in_place ? MPI_IN_PLACE : input;
    memset(output, GAP, 3 * rows * ROW);
    fill(in_place ? output : input, kind == SCATTER || kind == SCATTER_BLOCK ? MOST : COUNT);
    switch (kind) {
    case REDUCE:
        RUN(Reduce, Ireduce, from, output, COUNT, type, op, ROOT, WORLD);
        return expect(0, rank == ROOT ? COUNT : 0, size);
    case ALLREDUCE:
        RUN(Allreduce, Iallreduce, from, output, COUNT, type, op, WORLD);
        return expect(0, COUNT, size);
    case SCATTER_BLOCK:
        RUN(Reduce_scatter_block, Ireduce_scatter_block, from, output, COUNT, type, op, WORLD);
        return expect(rank * COUNT, COUNT, size);
    case SCATTER:
        RUN(Reduce_scatter, Ireduce_scatter, from, output, counts, type, op, WORLD);
        return expect(firsts[rank], counts[rank], size);
    case SCAN:
        RUN(Scan, Iscan, from, output, COUNT, type, op, WORLD);
        return expect(0, COUNT, rank + 1);
    case EXSCAN:
        RUN(Exscan, Iexscan, from, output, COUNT, type, op, WORLD);
        return expect(0, rank ? COUNT : 0, rank);
    }
}

/* Each reduction in the current form. A sample has gaps, and is in place by turns. */
static void reduce_all(int is_sample, MPI_Op op) {
    for (used = 3 * ROW / 4; used <= ROW - is_sample; used += ROW / 4) {
        MPI_Datatype vector, type;
        OK(MPI_Type_vector(rows, used, ROW, MPI_UINT8_T, &vector));
        OK(MPI_Type_create_resized(vector, 0, rows * ROW, &type));
        OK(MPI_Type_commit(&type));
        for (int kind = 0; kind < KINDS; kind++)
            for (int in_place = 0; in_place < 2; in_place++)
                if (!is_sample || in_place == (kind + form) % 2) reduce(kind, in_place, type, op);
        /* A blocking call may go another way once it repeats. */
        if (form == BLOCKING) reduce(ALLREDUCE, 0, type, op), reduce(ALLREDUCE, 1, type, op);
        OK(MPI_Type_free(&vector));
        OK(MPI_Type_free(&type));
    }
}

int main(int argc, char **argv) {
    mallopt(M_MMAP_THRESHOLD, 1 << 20); /* what is freed then stops counting */
    start();
    CHECK(size == 3 && argc > 1);
    const long long extent = atoll(argv[1]) << 20;
    MPI_Op op;
    OK(MPI_Op_create(weave, 0, &op));
    CHECK((input = malloc(MOST * extent)) && (output = malloc(MOST * extent)));
    memset(input, GAP, MOST * extent), memset(output, GAP, MOST * extent);

    /* Short elements bring in the library's code, and fill its queues. */
    rows = 32;
    for (form = 0; form < FORMS; form++) reduce_all(1, op);
    long long peak_before = peak();
    private_before = private_bytes(), shared_before = shared_bytes();

    /* Under 32 MiB, this is much less than is promised. */
    limit = 2 * extent + (extent < 32 << 20 ? 8 << 20 : 0);
    rows = extent / ROW;
    for (form = 0; form < FORMS; form++) {
        reduce_all(argc == 2, op);
        if (form != PERSISTENT) check_scratch(peak() - peak_before);
    }
    OK(MPI_Op_free(&op));
    free(input), free(output);
    return finish();
}
