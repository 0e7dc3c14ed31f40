#include "graph/hlo/revised.h"

#include "base/numeric.h"

#include <string.h>

/* Add an opcode here when you change the nodes that it is read into. */
static const char *const revised[] = {"acos",
                                      "acosh",
                                      "asin",
                                      "asinh",
                                      "atan",
                                      "atan2",
                                      "cosh",
                                      "sinh",
                                      "erf-inv",
                                      "sort",
                                      "topk",
                                      "custom-call",
                                      "while",
                                      "opt-barrier",
                                      "rng-bit-generator",
                                      "partition-id",
                                      "replica-id",
                                      "all-reduce",
                                      "all-gather",
                                      "all-to-all",
                                      "reduce-scatter",
                                      "collective-permute"};

static bool is_revised(const hlo_instruction *instruction) {
    const hlo_shape *shape = &instruction->shape;
    bool found = strcmp(instruction->opcode, "reduce") == 0 && instruction->operand_count > 2;
    for (size_t i = 0; i < COUNT_OF(revised); i++)
        found |= strcmp(instruction->opcode, revised[i]) == 0;
    return found || (shape->kind == HLO_ARRAY && graph_type_bytes(shape->array.type) == 8);
}

bool hlo_is_read_otherwise_than_at_first(const hlo_module *module) {
    bool found = module->partition_count > 1;
    for (uint32_t c = 0; !found && c < module->computation_count; c++) {
        const hlo_computation *computation = module->computations[c];
        for (uint32_t i = 0; !found && i < computation->count; i++)
            found = is_revised(computation->instructions[i]);
    }
    return found;
}
