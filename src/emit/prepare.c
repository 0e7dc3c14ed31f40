#include "emit/prepare.h"

#include "emit/prepare/cores.h"
#include "emit/prepare/ports.h"
#include "emit/prepare/run_time_loops.h"
#include "loop/edit.h"

static void prepare(loop_tree *tree, void *context) {
    (void)context;
    emit_restore_run_time_loops(tree);
    emit_port_instructions(tree);
    emit_join_cores(tree);
}

bool emit_prepare(bir_program *program, trn_error *error) {
    return loop_edit(program, prepare, NULL, error);
}
