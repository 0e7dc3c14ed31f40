/* Fuzzes the reader of HLO text. */
#include "graph_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_graph_reader(hlo_read_text, bytes, size);
}
