/* What StableHLO's operations, and those of MHLO, CHLO and Shardy, are called in HLO. */
#include "base/numeric.h"
#include "graph/stablehlo/reader.h"

#include <string.h>

/* Any other name is the same, with '-' for '_'. */
static const struct {
    const char *mlir, *hlo;
} renames[] = {
    {"broadcast_in_dim", "broadcast"},
    {"dot_general", "dot"},
    {"composite", "call"},
    {"if", "conditional"},
    {"case", "conditional"},
    {"optimization_barrier", "opt-barrier"},
    {"top_k", "topk"},
    {"sharding_constraint", "copy"},
    {"reshard", "copy"},
};

const char *mlir_hlo_opcode(graph_context *context, const char *name) {
    const char *dot = strchr(name, '.');
    name = dot ? dot + 1 : name;
    for (size_t i = 0; i < COUNT_OF(renames); i++)
        if (strcmp(renames[i].mlir, name) == 0)
            return renames[i].hlo;
    char *opcode = GRAPH_COPY(context, name, strlen(name));
    for (char *c = opcode; (c = strchr(c, '_'));)
        *c = '-';
    return opcode;
}

void mlir_translate(graph_context *context, const hlo_computation *computation,
                    hlo_instruction *operation) {
    const char *name = operation->opcode;
    operation->opcode = mlir_hlo_opcode(context, name);
    if (operation->operand_count == 0)
        return;
    int rank = computation->instructions[operation->operands[0]]->shape.array.rank;
    if (strcmp(name, "dot") == 0) {
        hlo_add(context, operation, "lhs_contracting_dims", rank - 1);
        hlo_add(context, operation, "rhs_contracting_dims", 0);
    } else if (strcmp(name, "broadcast") == 0) { /* the new dimensions go in front */
        for (int i = 0; i < rank; i++)
            hlo_add(context, operation, "dimensions", operation->shape.array.rank - rank + i);
    } else if (strcmp(name, "while") == 0 && operation->callee_count == 2) {
        hlo_computation *condition = operation->callees[0];
        operation->callees[0] = operation->callees[1];
        operation->callees[1] = condition;
    }
}
