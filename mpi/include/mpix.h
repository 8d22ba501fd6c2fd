/* What farside adds to MPI. */

#ifndef FARSIDE_MPIX_H
#define FARSIDE_MPIX_H

#include "mpi.h"

/* Tells a program that it is being compiled against farside's headers. */
#define MPIX_FARSIDE 1

#endif
