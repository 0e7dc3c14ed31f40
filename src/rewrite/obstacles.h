/* The parts of a kernel that rewrites leave alone, and why. */
#ifndef TRNTUNE_REWRITE_OBSTACLES_H
#define TRNTUNE_REWRITE_OBSTACLES_H

#include "bir/program.h"

/* The texts are static. */
typedef struct rewrite_obstacle {
    uint32_t source;
    const char *what, *why;
} rewrite_obstacle;

typedef VEC(rewrite_obstacle) rewrite_obstacles;

bool rewrite_list_obstacles(const bir_program *normal, rewrite_obstacles *obstacles,
                            trn_error *error);

#endif
