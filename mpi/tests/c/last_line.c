/* Prints a line without flushing it, and dies. With an argument, it has used stdout before. */

#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
    if (argc > 1) puts(argv[1]), fflush(stdout);
    start();
    puts("last line");
    raise(SIGKILL);
}
