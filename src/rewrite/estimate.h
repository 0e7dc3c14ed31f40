/* A loop program's time, roughly, at the cost of one look at each statement. It ranks rewrites; no
 * figure of it is ever reported. */
#ifndef TRNTUNE_REWRITE_ESTIMATE_H
#define TRNTUNE_REWRITE_ESTIMATE_H

#include "cost/oracle.h"
#include "loop/tree.h"

typedef struct rewrite_estimate {
    double ns;           /* without the launch; infinite if the chip cannot run an instruction */
    double instructions; /* once it is unrolled */
    double overflow;     /* what lives at once over what fits, in SBUF or PSUM; at least 1 */
} rewrite_estimate;

/* Of a tree that has left the normal form. */
rewrite_estimate rewrite_estimate_of(loop_tree *tree, const cost_oracle *oracle);

#endif
