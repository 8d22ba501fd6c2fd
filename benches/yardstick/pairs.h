/* What breadth.c and families.c share: a table of cases in which ranks work in pairs, and the
 * operations and fixtures that both time. harness.h gives the usage. */
#include "harness.h"

#define NO_STATUS MPI_STATUS_IGNORE
enum { BURST = 64, DEPTH = 2000, MAX_RANKS = 256, SPAN = 8 };

static int peer;
static MPI_Datatype type;
static MPI_Request requests[DEPTH];
static MPI_Win win;
static MPI_Comm comm;
static MPI_Op op;
static MPI_Aint base;
static double *exposed;

static void expect_ends(const double *p, long count, double want) { expect(p[0], want), expect(p[count - 1], want); }

#define STARTED(call, ...) call(__VA_ARGS__, requests), MPI_Wait(requests, NO_STATUS)

static void pingpong(void) {
    if (me < peer) MPI_Send(in, n, MPI_DOUBLE, peer, 0, WORLD);
    MPI_Recv(out, n, MPI_DOUBLE, peer, 0, WORLD, NO_STATUS);
    if (me > peer) MPI_Send(in, n, MPI_DOUBLE, peer, 0, WORLD);
    expect_ends(out, n, value(peer));
}
static void every_other(int up) {
    if (up) MPI_Type_vector(n / 2, 1, 2, MPI_DOUBLE, &type), MPI_Type_commit(&type);
    else MPI_Type_free(&type);
}
static void typed_swap(void) {
    MPI_Sendrecv(in, 1, type, peer, 0, out, 1, type, peer, 0, WORLD, NO_STATUS);
    expect(out[0], value(peer));
}
static void bcast(void) { MPI_Bcast(in, n, MPI_DOUBLE, issued % ranks, WORLD), expect_ends(in, n, value(issued % ranks)); }
static void ring(int up) { if (up) MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &comm); else MPI_Comm_free(&comm); }
static void epoch(int up) { if (up) MPI_Win_lock_all(0, win); else MPI_Win_unlock_all(win), MPI_Win_free(&win); }
static long window_bytes(void) { return n * 8 * 2 + BURST * 8; }
static void allocated(int up) {
    if (up) base = 0, MPI_Win_allocate(window_bytes(), 1, MPI_INFO_NULL, WORLD, &exposed, &win), memset(exposed, 0, window_bytes()), MPI_Barrier(WORLD);
    epoch(up);
}
static void created(int up) {
    if (up) base = 0, MPI_Win_create(exposed = calloc(1, window_bytes()), window_bytes(), 1, MPI_INFO_NULL, WORLD, &win);
    epoch(up);
    if (!up) free(exposed);
}
static void put_then_get(void) {
    if (me > peer) return;
    MPI_Put(in, n, MPI_DOUBLE, peer, base, n, MPI_DOUBLE, win), MPI_Win_flush(peer, win);
    MPI_Get(out, n, MPI_DOUBLE, peer, base, n, MPI_DOUBLE, win), MPI_Win_flush(peer, win);
    expect_ends(out, n, value(me));
}
static void use_comm(void) { MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, comm), MPI_Comm_free(&comm), expect(out[0], total()); }

struct timed {
    const char *name;
    void (*op)(void);
    long bytes;
    int per;                 /* operations in one call of `op` */
    void (*fixture)(int up); /* builds, then frees, what `op` needs */
};

static void run_case(const struct timed *c) {
    long span = c->bytes * (SPAN + ranks) + 64 * K;
    running = c->name, n = c->bytes / 8, issued = 0;
    in = memset(malloc(span), 0, span), out = memset(malloc(span), 0, span);
    if (c->fixture) c->fixture(1);
    measure(c->op, checked_inline, c->per, 1);
    if (c->fixture) c->fixture(0);
    free(in), free(out);
}

static int run_cases(const struct timed *cases, size_t count, int argc, char **argv) {
    start_job(&argc, &argv);
    if (ranks % 2 || ranks > MAX_RANKS)
        return fprintf(stderr, "these cases need an even number of ranks, up to %d\n", MAX_RANKS), MPI_Finalize(), 2;
    peer = me ^ 1;
    for (size_t i = 0; i < count; i++)
        if (is_chosen(cases[i].name, argc, argv)) run_case(cases + i);
    return MPI_Finalize();
}
