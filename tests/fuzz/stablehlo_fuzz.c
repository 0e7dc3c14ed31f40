/* Fuzzes the reader of StableHLO text. */
#include "graph_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_graph_reader(hlo_read_stablehlo, bytes, size);
}
