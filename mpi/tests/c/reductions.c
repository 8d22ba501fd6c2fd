/* Reductions in all three forms, with predefined operations and the program's own. */

#include "forms.h"
#include <complex.h>
#include <math.h>
#include <mpix.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

enum { LONG = 1500, RANKS_MAX = 5, ROOM = RANKS_MAX * 3 * LONG };

/* The map x -> ax + b, with a gap. Composing two does not commute. */
typedef struct { unsigned a, gap, b; } Map;
static MPI_Datatype map_type;
static Map out[ROOM], in[ROOM];
static pthread_t main_thread;

static Map composed(Map left, Map right) { return (Map){left.a * right.a, right.gap, left.a * right.b + left.b}; }

static void compose(void *lefts, void *rights, int *count, MPI_Datatype *type) {
    CHECK(*type == map_type && pthread_equal(pthread_self(), main_thread));
    Map *left = lefts, *right = rights;
    for (int i = 0; i < *count; i++) right[i] = composed(left[i], right[i]);
}

static void compose_c(void *lefts, void *rights, MPI_Count *count, MPI_Datatype *type) {
    compose(lefts, rights, &(int){*count}, type);
}

/* How often it added packed maps straight to the program's own. */
static int straight;

static void compose_typed(void *lefts, MPI_Datatype *left_type, void *rights, MPI_Datatype *right_type, MPI_Count *count) {
    MPI_Aint lb, extent;
    OK(MPI_Type_get_extent(*left_type, &lb, &extent));
    EQUAL(extent, 2 * sizeof(unsigned));
    int stride = *right_type == map_type ? 3 : 2;
    CHECK(stride == 3 ? (Map *)rights >= in && (Map *)rights < in + ROOM : *right_type == *left_type);
    straight += stride == 3;
    unsigned *left = lefts, *right = rights;
    for (MPI_Count i = 0; i < *count; i++, left += 2, right += stride)
        right[stride - 1] = left[0] * right[stride - 1] + left[1], right[0] *= left[0];
}

static Map input(int owner, int index) { return (Map){2 * (owner + index) + 3, 7, owner * index + 1}; }

static void fill(int count) {
    for (int i = 0; i < count; i++) in[i] = out[i] = input(rank, i);
    in[count] = (Map){0};
}

/* `in` starts with the elements from `first` on, reduced over the first `ranks` ranks. */
static void check(int count, int first, int ranks) {
    for (int i = 0; i < count; i++) {
        Map total = input(0, first + i);
        for (int r = 1; r < ranks; r++) total = composed(total, input(r, first + i));
        CHECK(in[i].a == total.a && in[i].gap == 7 && in[i].b == total.b);
    }
}

static void in_rank_order(int count, MPI_Op op, int in_place) {
    const void *from = in_place ? MPI_IN_PLACE : out;
    int root = (count + in_place) % size, counts[RANKS_MAX], first = 0;
    for (int r = 0; r < size; r++) counts[r] = r == 1 ? 0 : count - r / 2, first += r < rank ? counts[r] : 0;

    fill(count);
    RUN(Allreduce, Iallreduce, from, in, count, map_type, op, WORLD);
    check(count, 0, size);
    EQUAL(in[count].a, 0);
    fill(count);
    RUN(Reduce, Ireduce, rank == root ? from : out, rank == root ? in : NULL, count, map_type, op, root, WORLD);
    if (rank == root) check(count, 0, size);
    fill(count);
    RUN(Scan, Iscan, from, in, count, map_type, op, WORLD);
    check(count, 0, rank + 1);
    fill(count);
    RUN(Exscan, Iexscan, from, rank || in_place ? in : NULL, count, map_type, op, WORLD);
    check(count, 0, rank ? rank : 1);
    fill(count * size);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, from, in, count, map_type, op, WORLD);
    check(count, count * rank, size);
    fill(count * size);
    RUN(Reduce_scatter, Ireduce_scatter, from, in, counts, map_type, op, WORLD);
    check(counts[rank], first, size);
}

#define ALLREDUCE(value, type, op) RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &value, 1, type, op, WORLD)

#define UNSIGNED_EXTREMES(T, type)                                       \
    do {                                                                 \
        T least = rank ? 1 : (T)-1, most = least;                        \
        ALLREDUCE(least, type, MPI_MIN);                                 \
        ALLREDUCE(most, type, MPI_MAX);                                  \
        CHECK(least == 1 && most == (T)-1);                              \
    } while (0)

static void known_sums_of_two_ranks(void) {
    UNSIGNED_EXTREMES(unsigned char, MPI_UNSIGNED_CHAR);
    UNSIGNED_EXTREMES(unsigned short, MPI_UNSIGNED_SHORT);
    UNSIGNED_EXTREMES(unsigned, MPI_UNSIGNED);
    UNSIGNED_EXTREMES(unsigned long, MPI_UNSIGNED_LONG);
    UNSIGNED_EXTREMES(unsigned long long, MPI_UNSIGNED_LONG_LONG);

    uint8_t bytes[67];
    int16_t shorts[67];
    for (int i = 0; i < 67; i++) bytes[i] = rank ? 100 : 200, shorts[i] = 30000;
    RUN(Allreduce, Iallreduce, MPI_IN_PLACE, bytes, 67, MPI_UINT8_T, MPI_SUM, WORLD);
    RUN(Allreduce, Iallreduce, MPI_IN_PLACE, shorts, 67, MPI_INT16_T, MPI_SUM, WORLD);
    for (int i = 0; i < 67; i++) CHECK(bytes[i] == 44 && shorts[i] == -5536);

    _Alignas(64) float floats[69];
    for (int count = 1; count <= 67; count++) {
        for (int i = 0; i < 69; i++) floats[i] = i - 1 + rank;
        RUN(Allreduce, Iallreduce, MPI_IN_PLACE, floats + 1, count, MPI_FLOAT, MPI_SUM, WORLD);
        for (int i = -1; i < 68; i++) CHECK(floats[i + 1] == (i >= 0 && i < count ? 2 * i + 1 : i + rank));
    }

    MPI_Datatype complexes[] = {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX};
    for (int i = 0; i < 2; i++) {
        double complex sum = rank ? 3 + 4 * I : 1 + 2 * I, product = sum;
        ALLREDUCE(sum, complexes[i], MPI_SUM);
        ALLREDUCE(product, complexes[i], MPI_PROD);
        CHECK(sum == 4 + 6 * I && product == -5 + 10 * I);
    }

    MPI_Op logical[] = {MPI_LAND, MPI_LOR, MPI_LXOR};
    for (int i = 0; i < 3; i++) {
        int number = rank ? 4 : 2;
        _Bool truth = !rank;
        ALLREDUCE(number, MPI_INT, logical[i]);
        ALLREDUCE(truth, MPI_C_BOOL, logical[i]);
        CHECK(number == (i < 2) && truth == (i > 0));
    }
}

static void a_nan_is_never_hidden(void) {
    for (int placement = 0; placement < 6; placement++) {
        double most = (double[]){1, 3, NAN}[(placement + (placement < 3 ? rank : 3 - rank)) % 3];
        ALLREDUCE(most, MPI_DOUBLE, MPI_MAX);
        uint64_t bits;
        memcpy(&bits, &most, sizeof bits);
        CHECK(bits == 0x7ff8000000000000);
    }
}

static void pairs_and_gaps(void) {
    struct { double value; int index, other; } pairs[2] = {{rank % 2, rank, 1}, {-rank, rank, 1}},
                                               best[2] = {{.other = 7}, {.other = 7}};
    RUN(Allreduce, Iallreduce, pairs, best, 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    CHECK(best[0].value == 0 && best[0].index == 0 && best[1].index == size - 1);
    CHECK(best[1].value == 1 - size && best[0].other == 7 && best[1].other == 7);

    static int spaced[2 * LONG];
    MPI_Datatype even = every_other(LONG);
    for (int i = 0; i < 2 * LONG; i++) spaced[i] = i;
    RUN(Allreduce, Iallreduce, MPI_IN_PLACE, spaced, 1, even, MPI_SUM, WORLD);
    for (int i = 0; i < 2 * LONG; i++) EQUAL(spaced[i], i % 2 ? i : size * i);
    OK(MPI_Type_free(&even));
    RUN(Allreduce, Iallreduce, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
}

/* It is said to commute, though which of two equal values it keeps shows in their bits. */
static void keep_right(void *lefts, MPI_Datatype *left_type, void *rights, MPI_Datatype *right_type, MPI_Count *count) {}

static void the_same_bits_whatever_the_layout(void) {
    MPI_Op op;
    MPI_Datatype even = every_other(2);
    int values[4] = {rank, 0, rank, 0}, extremes[2];
    OK(MPIX_Op_create_typed(keep_right, 1, &op));
    RUN(Allreduce, Iallreduce, MPI_IN_PLACE, values, 1, even, op, WORLD);
    OK(MPI_Allreduce((int[]){values[0], -values[0]}, extremes, 2, MPI_INT, MPI_MAX, WORLD));
    EQUAL(extremes[0], -extremes[1]);
    OK(MPI_Op_free(&op));
    OK(MPI_Type_free(&even));
}

/* A call that has run before takes a shorter way, which must check and move as much. */
static void short_calls_repeat(void) {
    for (int turn = 0; turn < 6; turn++) {
        int count = 3 + turn % 2, mine[4] = {turn, rank, 1, 2}, total[4] = {0, 0, 0, -1}, root = size - 1;
        OK(MPI_Allreduce(mine, total, count, MPI_INT, MPI_SUM, WORLD));
        CHECK(total[0] == size * turn && total[2] == size && total[3] == (count == 4 ? 2 * size : -1));
        OK(MPI_Allreduce(MPI_IN_PLACE, total, count, MPI_INT, MPI_SUM, WORLD));
        OK(MPI_Reduce(rank == root ? MPI_IN_PLACE : mine, rank == root ? mine : NULL, count, MPI_INT, MPI_MAX, root, WORLD));
        OK(MPI_Bcast(mine, count, MPI_INT, root, WORLD));
        CHECK(total[2] == size * size && mine[1] == size - 1);
    }
    int values[4] = {0};
    FAILS(MPI_Allreduce(values, values, 4, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(NULL, values, 4, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 4, MPI_INT, size - 1, WORLD), MPI_ERR_BUFFER);
}

static void locally(MPI_Op op) {
    for (int i = 0; i < ROOM; i++) out[i] = input(0, i), in[i] = input(1, i);
    OK(MPI_Reduce_local(out, in, ROOM, map_type, op));
    check(ROOM, 0, 2);
    MPI_Count total = 1LL << 40;
    OK(MPI_Reduce_local_c(&(MPI_Count){2}, &total, 1, MPI_COUNT, MPI_PROD));
    EQUAL(total, 1LL << 41);
}

/* The peers ring a sleeping rank's own thread, which must leave its function alone. */
static void only_in_its_own_calls(MPI_Op op) {
    MPI_Request request;
    fill(LONG);
    if (rank == 0) usleep(2000);
    OK(MPI_Iallreduce(out, in, LONG, map_type, op, WORLD, &request));
    if (rank != 0) usleep(30000);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check(LONG, 0, size);
}

/* It asks about its datatype, which is still the handle that the program had. */
static MPI_Datatype freed_type;

static void compose_late(void *lefts, void *rights, int *count, MPI_Datatype *type) {
    int bytes;
    CHECK(*type == freed_type);
    OK(MPI_Type_size(*type, &bytes));
    EQUAL(bytes, 2 * sizeof(unsigned));
    compose(lefts, rights, count, &map_type);
}

static void freed_while_in_use(void) {
    MPI_Request requests[2];
    MPI_Datatype type;
    MPI_Op op;
    int bytes;
    OK(MPI_Type_dup(map_type, &type));
    OK(MPI_Op_create(compose_late, 0, &op));
    freed_type = type;
    fill(LONG);
    OK(MPI_Scan_init(out, in, LONG, type, op, WORLD, MPI_INFO_NULL, requests));
    OK(MPI_Iallreduce(out, in, LONG, type, op, WORLD, requests + 1));
    OK(MPI_Type_free(&type));
    OK(MPI_Op_free(&op));
    CHECK(type == MPI_DATATYPE_NULL);
    FAILS_WITH(MPI_Type_free(&(MPI_Datatype){freed_type}), MPI_ERR_TYPE, "has been freed");
    OK(MPI_Wait(requests + 1, MPI_STATUS_IGNORE));
    check(LONG, 0, size);
    OK(MPI_Start(requests));
    OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
    check(LONG, 0, rank + 1);
    OK(MPI_Request_free(requests));
    FAILS_WITH(MPI_Type_size(freed_type, &bytes), MPI_ERR_TYPE, "has been freed");
}

static void refusals(MPI_Op op) {
    MPI_Request request;
    MPI_Op sum = MPI_SUM;
    for (int count = 0; count < 2; count++) {
        FAILS(MPI_Allreduce(out, in, count, MPI_C_FLOAT_COMPLEX, MPI_MAX, WORLD), MPI_ERR_OP);
        FAILS(MPI_Iscan(out, in, count, MPI_FLOAT, MPI_BAND, WORLD, &request), MPI_ERR_OP);
        FAILS(MPI_Reduce_local(out, in, count, MPI_DOUBLE_INT, MPI_SUM), MPI_ERR_OP);
    }
    FAILS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    FAILS_WITH(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    FAILS_WITH(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    FAILS(MPI_Reduce(out, in, 1, map_type, op, -7, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Op_create(NULL, 0, &op), MPI_ERR_ARG);
    FAILS(MPI_Op_free(&sum), MPI_ERR_OP);
}

int main(void) {
    start();
    CHECK(size <= RANKS_MAX);
    main_thread = pthread_self();
    OK(MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map_type));
    OK(MPI_Type_commit(&map_type));
    MPI_Op ops[3];
    OK(MPI_Op_create(compose, 0, ops));
    OK(MPI_Op_create_c(compose_c, 0, ops + 1));
    OK(MPIX_Op_create_typed(compose_typed, 0, ops + 2));

    for (form = 0; form < FORMS; form++) {
        for (int turn = 0; turn < 4; turn++) in_rank_order(turn < 2 ? 3 : LONG, ops[(form + turn) % 3], turn % 2);
        pairs_and_gaps();
        the_same_bits_whatever_the_layout();
        if (size == 2) known_sums_of_two_ranks();
        if (size == 3) a_nan_is_never_hidden();
    }
    OK(MPI_Allreduce(MPI_IN_PLACE, &straight, 1, MPI_INT, MPI_SUM, WORLD));
    CHECK(size == 1 || straight > 0);
    only_in_its_own_calls(ops[0]);
    freed_while_in_use();
    refusals(ops[0]);
    short_calls_repeat();
    for (int i = 0, commutes; i < 3; i++) {
        locally(ops[i]);
        OK(MPI_Op_commutative(ops[i], &commutes));
        OK(MPI_Op_free(ops + i));
        CHECK(!commutes && ops[i] == MPI_OP_NULL);
    }
    return finish();
}
