/* Attributes and names of communicators. */

#include "check.h"
#include <limits.h>

/* The values that have been deleted, as the digits of a number. */
static long deleted;

static int add_one(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied) {
    *(char **)copy = (char *)value + 1, *copied = 1;
    return *(int *)state;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    int ranks;
    OK(MPI_Comm_size(comm, &ranks));
    if (*(int *)state == MPI_SUCCESS) deleted = deleted * 10 + (long)value;
    return *(int *)state;
}

static long value_of(MPI_Comm comm, int key) {
    void *value;
    int found;
    OK(MPI_Comm_get_attr(comm, key, &value, &found));
    return found ? (long)value : -1;
}

static void callbacks_run(void) {
    int verdict = MPI_SUCCESS, counted, copied, dropped;
    MPI_Comm parent, child;
    OK(MPI_Comm_create_keyval(add_one, note, &counted, &verdict));
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &copied, NULL));
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
    OK(MPI_Comm_set_attr(parent, counted, (void *)1));
    OK(MPI_Comm_set_attr(parent, counted, (void *)2));
    OK(MPI_Comm_set_attr(parent, copied, (void *)7));
    OK(MPI_Comm_set_attr(parent, dropped, (void *)8));
    EQUAL(deleted, 1);

    verdict = MPI_ERR_IO;
    FAILS_WITH(MPI_Comm_dup(parent, &child), MPI_ERR_IO, "copy callback");
    CHECK(child == MPI_COMM_NULL);
    FAILS_WITH(MPI_Comm_delete_attr(parent, counted), MPI_ERR_IO, "delete callback");
    FAILS(MPI_Comm_free(&parent), MPI_ERR_IO);
    verdict = MPI_SUCCESS;

    OK(MPI_Comm_set_attr(parent, copied, (void *)7));
    OK(MPI_Comm_set_attr(parent, dropped, (void *)8));
    OK(MPI_Comm_dup(parent, &child));
    EQUAL(value_of(child, counted), 3);
    EQUAL(value_of(child, copied), 7);
    EQUAL(value_of(child, dropped), -1);

    int stale = counted;
    OK(MPI_Comm_free_keyval(&counted));
    EQUAL(counted, MPI_KEYVAL_INVALID);
    OK(MPI_Comm_free(&child));
    OK(MPI_Comm_free(&parent));
    EQUAL(deleted, 132);
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, stale, NULL), MPI_ERR_KEYVAL);
}

static void names_are_cut_to_fit(void) {
    char name[MPI_MAX_OBJECT_NAME], longer[2 * MPI_MAX_OBJECT_NAME] = {0};
    int length;
    OK(MPI_Comm_get_name(MPI_COMM_SELF, name, &length));
    CHECK(!strcmp(name, "MPI_COMM_SELF") && length == 13);
    OK(MPI_Comm_set_name(MPI_COMM_WORLD, " all  "));
    OK(MPI_Comm_get_name(MPI_COMM_WORLD, name, &length));
    CHECK(!strcmp(name, " all"));
    OK(MPI_Comm_set_name(MPI_COMM_WORLD, memset(longer, 'x', sizeof longer - 1)));
    OK(MPI_Comm_get_name(MPI_COMM_WORLD, name, &length));
    EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
}

int main(void) {
    int verdict = MPI_SUCCESS, key;
    start();
    EQUAL(*(int *)value_of(MPI_COMM_WORLD, MPI_TAG_UB), INT_MAX);
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    callbacks_run();
    names_are_cut_to_fit();

    /* MPI_Finalize begins with MPI_COMM_SELF's attributes, newest first. */
    deleted = 0;
    for (long value = 1; value <= 3; value++) {
        OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &key, &verdict));
        OK(MPI_Comm_set_attr(value < 3 ? MPI_COMM_SELF : MPI_COMM_WORLD, key, (void *)value));
    }
    finish();
    EQUAL(deleted, 213);
}
