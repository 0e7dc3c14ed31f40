/* Editing a loop program. loop/tree.h changes its shape, and loop/substitute.h its expressions. */
#ifndef TRNTUNE_LOOP_EDIT_H
#define TRNTUNE_LOOP_EDIT_H

#include "loop/tree.h"

typedef void loop_editor(loop_tree *tree, void *context);

/* Makes the program's tree, lends it to `editor`, and writes it back, with its blocks numbered in
 * order again. An edge is kept if its producer still comes first. After a failure the program is
 * fit only to be freed. */
bool loop_edit(bir_program *program, loop_editor *editor, void *context, trn_error *error);

/* The same on a copy, which is then thrown away. */
bool loop_inspect(const bir_program *program, loop_editor *reader, void *context, trn_error *error);

#endif
