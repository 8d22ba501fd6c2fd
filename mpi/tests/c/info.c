/* Info objects, before, during and after the job. */

#include "check.h"

#include <unistd.h>

static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL];
    int room = sizeof value, found;
    OK(MPI_Info_get_string(info, key, &room, value, &found));
    return found ? value : "(none)";
}

static void keys_keep_their_order(void) {
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY];
    int count;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "zebra", "1"));
    OK(MPI_Info_set(info, "ant", "2"));
    OK(MPI_Info_set(info, "zebra", " three "));
    OK(MPI_Info_dup(info, &copy));
    OK(MPI_Info_delete(info, "zebra"));
    CHECK(!strcmp(value_of(info, "zebra"), "(none)"));
    CHECK(!strcmp(value_of(copy, "zebra"), " three "));
    OK(MPI_Info_get_nkeys(copy, &count));
    EQUAL(count, 2);
    OK(MPI_Info_get_nthkey(copy, 0, key));
    CHECK(!strcmp(key, "zebra"));
    OK(MPI_Info_free(&info));
    OK(MPI_Info_free(&copy));
    CHECK(info == MPI_INFO_NULL);
}

static void values_are_cut_to_fit(MPI_Info info) {
    char value[8] = "#######";
    int room = 0, found;
    OK(MPI_Info_set(info, "key", "abcdef"));
    OK(MPI_Info_get_string(info, "key", &room, NULL, &found));
    CHECK(found && room == 7);
    room = 3;
    OK(MPI_Info_get_string(info, "key", &room, value, &found));
    CHECK(room == 7 && !memcmp(value, "ab\0####", 8));
    OK(MPI_Info_get(info, "key", 3, value, &found));
    CHECK(!memcmp(value, "abc\0###", 8));
    OK(MPI_Info_get_valuelen(info, "key", &room, &found));
    EQUAL(room, 6);
    OK(MPI_Info_get_string(info, "KEY", &room, value, &found));
    CHECK(!found && room == 6);
}

static void bad_input_is_refused(MPI_Info info) {
    char text[MPI_MAX_INFO_VAL + 1] = {0}, *end = text + MPI_MAX_INFO_VAL;
    MPI_Info predefined = MPI_INFO_ENV;
    memset(text, 'x', MPI_MAX_INFO_VAL);
    FAILS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    FAILS(MPI_Info_set(info, end - MPI_MAX_INFO_KEY, "v"), MPI_ERR_INFO_KEY);
    OK(MPI_Info_set(info, end - MPI_MAX_INFO_KEY + 1, text + 1));
    FAILS(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_set(info, NULL, "v"), MPI_ERR_ARG);
    FAILS_WITH(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY, "absent");
    FAILS(MPI_Info_get_nthkey(info, 2, text), MPI_ERR_ARG);
    FAILS(MPI_Info_get_nthkey(info, -1, text), MPI_ERR_ARG);
    FAILS(MPI_Info_free(&predefined), MPI_ERR_INFO);
}

static void the_environment_stays_as_it_was(MPI_Info before, int argc, char **argv) {
    MPI_Info after;
    char key[MPI_MAX_INFO_KEY], value[MPI_MAX_INFO_VAL];
    int keys, keys_after;
    EQUAL(chdir("/"), 0);
    OK(MPI_Info_create_env(argc, argv, &after));
    OK(MPI_Info_get_nkeys(before, &keys));
    OK(MPI_Info_get_nkeys(after, &keys_after));
    EQUAL(keys_after, keys);
    for (int i = 0; i < keys; i++) {
        OK(MPI_Info_get_nthkey(before, i, key));
        strcpy(value, value_of(before, key));
        CHECK(!strcmp(value_of(after, key), value));
        CHECK(!strcmp(value_of(MPI_INFO_ENV, key), value));
    }
}

int main(int argc, char **argv) {
    MPI_Info info, environment;
    keys_keep_their_order();
    OK(MPI_Info_create(&info));
    OK(MPI_Info_create_env(argc, argv, &environment));
    CHECK(!strcmp(value_of(environment, "command"), argv[0]));
    CHECK(!strcmp(value_of(MPI_INFO_ENV, "maxprocs"), "(none)"));
    start();
    EQUAL(atoi(value_of(MPI_INFO_ENV, "maxprocs")), size);
    CHECK(!strcmp(value_of(MPI_INFO_ENV, "thread_level"), "MPI_THREAD_SINGLE"));
    the_environment_stays_as_it_was(environment, argc, argv);
    values_are_cut_to_fit(info);
    bad_input_is_refused(info);
    finish();
    keys_keep_their_order();
}
