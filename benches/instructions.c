/* Counts the instructions of each basic operation on 8 bytes, and fails if one is over its budget.
 *
 *     mpicc -O2 instructions.c -o instructions && FARSIDE_SPIN=1000000 mpiexec -n 2 ./instructions
 *
 * The processor traps after each instruction of rank 0, so the counts are exact on a busy machine
 * too. Rank 1 does its part first, so that there are no polls to count, and must not fall asleep.
 * With the argument `network`, it counts what each operation takes to reach the verbs driver.
 * The budgets are for a release build on x86-64, and leave some room for other compilers.
 */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <x86intrin.h>

#define WORLD MPI_COMM_WORLD
enum { TRIES = 20, TRAP_FLAG = 0x100 };
static long in = 1, out;
static int rank, is_over_budget;
static volatile sig_atomic_t steps;
static MPI_Win win;
static MPI_Request plan, request;
static atomic_long *turns;

/* Outside the library, which would otherwise take rank 0's messages early. */
static void meet(void) {
    if (!turns) return (void)MPI_Barrier(WORLD);
    /* A poll sends the agent off duty, or it would find each message before the receive does. */
    if (!rank) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    long turn = ++turns[rank];
    while (turns[!rank] < turn) sched_yield();
}

/* Counts until the first instruction of a verbs driver. */
static void step(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    Dl_info place;
    const char *file = dladdr((void *)registers[REG_RIP], &place) ? place.dli_fname : "";
    if (strstr(file, "-rdmav") || strstr(file, "libibverbs") || strstr(file, "libmlx")) registers[REG_EFL] &= ~TRAP_FLAG;
    else steps++;
}

/* The fewest of some tries, since the first plans, and rank 1 may be late for any. */
#define COUNT(name, budget, peer, ...)                                     \
    do {                                                                   \
        int fewest = INT_MAX;                                              \
        for (int try = 0; try < TRIES; try++) {                            \
            meet();                                                        \
            if (rank) {                                                    \
                peer;                                                      \
                continue;                                                  \
            }                                                              \
            usleep(2000), steps = 0;                                       \
            if (try > 1) __writeeflags(__readeflags() | TRAP_FLAG);        \
            __VA_ARGS__;                                                   \
            __writeeflags(__readeflags() & ~TRAP_FLAG);                    \
            if (try > 1 && steps < fewest) fewest = steps;                 \
        }                                                                  \
        if (!rank) printf("%-22s %5d of at most %d\n", name, fewest, budget); \
        is_over_budget |= !rank && fewest > budget;                        \
    } while (0)

static void send(void) { MPI_Send(&in, 1, MPI_LONG, !rank, 0, WORLD); }
static void receive(void) { MPI_Recv(&out, 1, MPI_LONG, !rank, 0, WORLD, MPI_STATUS_IGNORE); }
static void receive_later(void) { usleep(4000), receive(); }
static void finish(MPI_Request *what) { MPI_Wait(what, MPI_STATUS_IGNORE); }
static void allreduce(void) { MPI_Allreduce(&in, &out, 1, MPI_LONG, MPI_SUM, WORLD); }
static void put(void) { MPI_Put(&in, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); }
static void flush(void) { MPI_Win_flush(1, win); }
static void get(void) { MPI_Get(&out, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); }
static void accumulate(void) { MPI_Accumulate(&in, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win); }
static void fetch_add(void) { MPI_Fetch_and_op(&in, &out, MPI_LONG, 1, 0, MPI_SUM, win); }

static void over_the_network(void) {
    COUNT("send", 380, receive(), send());
    MPI_Win_lock_all(0, win);
    COUNT("put", 400, , put());
    COUNT("get", 420, , get());
    COUNT("accumulate", 450, , accumulate());
    COUNT("fetch_add", 450, , fetch_add());
    MPI_Win_unlock_all(win);

    MPI_Info hints;
    void *base;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "farside_atomics", "nic");
    MPI_Win_free(&win);
    MPI_Win_allocate(8, 8, hints, WORLD, &base, &win);
    MPI_Info_free(&hints);
    MPI_Win_lock_all(0, win);
    COUNT("nic_accumulate", 380, , accumulate());
    COUNT("nic_fetch_add", 380, , fetch_add());
    MPI_Win_unlock_all(win);
}

static void on_a_node(void) {
    MPI_Win shared;
    void *base;
    MPI_Win_allocate_shared(sizeof *turns, 1, MPI_INFO_NULL, WORLD, &base, &shared);
    MPI_Win_shared_query(shared, 0, &(MPI_Aint){0}, &(int){0}, &turns);
    turns[rank] = 0;
    MPI_Allreduce_init(&in, &out, 1, MPI_LONG, MPI_SUM, WORLD, MPI_INFO_NULL, &plan);
    MPI_Barrier(WORLD);

    COUNT("recv", 330, send(), receive());
    COUNT("send", 330, receive_later(), send());
    COUNT("isend", 400, receive_later(), MPI_Isend(&in, 1, MPI_LONG, 1, 0, WORLD, &request), finish(&request));
    COUNT("irecv", 1320, send(), MPI_Irecv(&out, 1, MPI_LONG, 1, 0, WORLD, &request), finish(&request));
    COUNT("barrier", 530, MPI_Barrier(WORLD), MPI_Barrier(WORLD));
    COUNT("allreduce", 750, allreduce(), allreduce());
    COUNT("persistent_allreduce", 870, (MPI_Start(&plan), finish(&plan)), MPI_Start(&plan), finish(&plan));
    COUNT("lock_put", 520, , MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win), put(), MPI_Win_unlock(1, win));
    meet();
    MPI_Win_lock_all(0, win);
    COUNT("put", 180, , put(), flush());
    COUNT("get", 180, , get(), flush());
    COUNT("accumulate", 260, , accumulate(), flush());
    COUNT("fetch_add", 230, , fetch_add(), flush());
    COUNT("compare_swap", 220, , MPI_Compare_and_swap(&in, &in, &out, MPI_LONG, 1, 0, win), flush());
    MPI_Win_unlock_all(win);

    MPI_Request_free(&plan);
    MPI_Win_free(&shared);
}

int main(int argc, char **argv) {
    void *base;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, WORLD, &base, &win);
    argc > 1 && !strcmp(argv[1], "network") ? over_the_network() : on_a_node();
    MPI_Win_free(&win);
    MPI_Finalize();
    return is_over_budget;
}
