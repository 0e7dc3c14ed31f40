/* Fuzzes the reader of binary HLO protobuf. */
#include "graph_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_graph_reader(hlo_read_proto, bytes, size);
}
