/* Runs the `main` of a shared object, which it loads as Python loads a module. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;
    if (!run) {
        fprintf(stderr, "%s\n", argc > 1 ? dlerror() : "usage: host PLUGIN");
        return 2;
    }
    return run(argc - 1, argv + 1);
}
