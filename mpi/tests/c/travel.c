/* Types that travel: address-sized integers, unusual floats, and serialized types and groups. */

#include "check.h"

#include <mpix.h>

static void wide_integers(void) {
    MPI_Datatype types[] = {MPI_AINT, MPI_COUNT, MPI_OFFSET};
    for (int i = 0; i < 3; i++) {
        MPI_Count mine = -((MPI_Count)rank << 40), sum, least;
        OK(MPI_Allreduce(&mine, &sum, 1, types[i], MPI_SUM, MPI_COMM_WORLD));
        OK(MPI_Allreduce(&mine, &least, 1, types[i], MPI_MIN, MPI_COMM_WORLD));
        CHECK(sum == -(3LL << 40) && least == -(2LL << 40));
    }
}

/* Three ranks sum 1 to 3. Only the upper 16 bits of a real's number are not 0. */
static void unusual_floats(void) {
    struct { MPI_Datatype type; int words; uint16_t one, three; } cases[] = {
        {MPIX_C_FLOAT16, 1, 0x3c00, 0x4200}, {MPI_COMPLEX4, 2, 0x3c00, 0x4200},
        {MPIX_BFLOAT16, 1, 0x3f80, 0x4040},  {MPI_REAL16, 8, 0x3fff, 0x4000},
        {MPI_COMPLEX32, 16, 0x3fff, 0x4000},
    };
    for (int i = 0; i < 5; i++) {
        uint16_t value[16] = {0}, *top = &value[cases[i].words - 1];
        *top = cases[i].one;
        OK(MPI_Allreduce(MPI_IN_PLACE, value, 1, cases[i].type, MPI_SUM, MPI_COMM_WORLD));
        EQUAL(*top, cases[i].three);
        if (cases[i].words > 2) EQUAL(top[-1], 0x8000);
    }
}

/* Format 1 of a struct that has one vector of MPI_INT twice. It never changes. */
static const int64_t GOLDEN[] = {
    0x154445346, 3,              /* "FSDT", version 1, and three calls */
    101, 0, 1, 0x209, 0,         /* MPI_INT */
    104, 1, 3, 2, 1, 2, 1, 0,    /* MPI_Type_vector_c(2, 1, 2) */
    110, 0, 5, 2, 1, 1, 16, 0, 2, 1, 1,
};

static void a_datatype_arrives_usable(void) {
    MPI_Datatype type, twice[2];
    char bytes[sizeof GOLDEN];
    MPI_Count len;
    if (rank == 0) {
        OK(MPI_Type_vector_c(2, 1, 2, MPI_INT, &twice[0]));
        twice[1] = twice[0];
        OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){16, 0}, twice, &type));
        FAILS(MPIX_Type_serialize(type, bytes, sizeof bytes - 1, &len), MPI_ERR_TRUNCATE);
        OK(MPIX_Type_serialize(type, bytes, sizeof bytes, &len));
        CHECK(len == sizeof GOLDEN && !memcmp(bytes, GOLDEN, len));
    }
    OK(MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, 0, MPI_COMM_WORLD));
    OK(MPIX_Type_deserialize(bytes, sizeof bytes, &type));
    int sent[] = {0, 1, 2, 3, 4, 5, 6}, got[4];
    OK(MPI_Sendrecv(sent, 1, type, (rank + 1) % size, 0, got, 4, MPI_INT, MPI_ANY_SOURCE, 0,
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(got[0] == 4 && got[1] == 6 && got[2] == 0 && got[3] == 2);
    OK(MPI_Type_free(&type));

    OK(MPIX_Type_serialize(MPI_DOUBLE, bytes, sizeof bytes, &len));
    OK(MPIX_Type_deserialize(bytes, len, &type));
    CHECK(type == MPI_DOUBLE);
}

static void damaged_bytes_are_refused(void) {
    enum { WORDS = sizeof GOLDEN / 8 };
    const int64_t others[] = {-1, 0, 1, 2, 103, 107, 111, 112, 113, 1LL << 32, INT64_MAX, INT64_MIN};
    int64_t words[WORDS];
    MPI_Datatype type;
    for (int at = 0; at < WORDS; at++) {
        FAILS(MPIX_Type_deserialize(GOLDEN, 8 * at, &type), MPI_ERR_ARG);
        for (size_t i = 0; i < sizeof others / 8; i++) {
            int class;
            memcpy(words, GOLDEN, sizeof words);
            words[at] = others[i];
            MPI_Error_class(MPIX_Type_deserialize(words, sizeof words, &type), &class);
            CHECK(class != MPI_ERR_INTERN);
        }
    }
#define DAMAGED(at, word, class, text)            \
    memcpy(words, GOLDEN, sizeof words);          \
    words[at] = word;                             \
    FAILS_WITH(MPIX_Type_deserialize(words, sizeof words, &type), class, text)
    DAMAGED(0, 0x254445346, MPI_ERR_ARG, "format 2");
    DAMAGED(5, 0x101, MPI_ERR_TYPE, "no predefined type");
    DAMAGED(14, 1, MPI_ERR_ARG, "does not come before it");
    DAMAGED(18, 3, MPI_ERR_ARG, "no constructor");
    DAMAGED(19, 1LL << 31, MPI_ERR_VALUE_TOO_LARGE, "32 bits");
}

static void a_group_arrives_usable(void) {
    MPI_Group world, group;
    MPI_Comm comm;
    int64_t words[6];
    MPI_Count len;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    if (rank == 0) {
        OK(MPI_Group_incl(world, 3, (int[]){1, 2, 0}, &group));
        OK(MPIX_Group_serialize(group, words, sizeof words, &len));
        EQUAL(len, sizeof words);
    }
    OK(MPI_Bcast(words, sizeof words, MPI_BYTE, 0, MPI_COMM_WORLD));
    OK(MPIX_Group_deserialize(words, sizeof words, &group));
    OK(MPI_Comm_create(MPI_COMM_WORLD, group, &comm));
    int place;
    OK(MPI_Comm_rank(comm, &place));
    EQUAL(place, (rank + 2) % 3);

    words[5] = 3;
    FAILS_WITH(MPIX_Group_deserialize(words, sizeof words, &group), MPI_ERR_ARG, "a job of 3 lacks");
    /* Other handles mean nothing outside their process. */
    FAILS(MPIX_Group_serialize((MPI_Group)comm, NULL, 0, &len), MPI_ERR_GROUP);
    FAILS(MPIX_Type_serialize((MPI_Datatype)comm, NULL, 0, &len), MPI_ERR_TYPE);
}

int main(void) {
    start();
    wide_integers();
    unusual_floats();
    a_datatype_arrives_usable();
    if (rank == 0) damaged_bytes_are_refused();
    a_group_arrives_usable();
    return finish();
}
