/* Writes a loop program as a kernel in current-generation NKI, for a person to read and edit. */
#ifndef TRNTUNE_EMIT_NKI_H
#define TRNTUNE_EMIT_NKI_H

#include "base/buffer.h"
#include "bir/program.h"

/* Appends the whole of kernel.py, whose function is `kernel`. `origin` names the graph's file for
 * its header. Fails if the program uses something that NKI's documented API cannot say. */
bool emit_nki(const bir_program *loops, const char *origin, buffer *out, trn_error *error);

#endif
