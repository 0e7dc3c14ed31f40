"""PyTorch's exported programs as HLO text, with no XLA.

program      what is needed of an ExportedProgram
archive      the same from a .pt2 file
rules        the table of ATen operators that have HLO of their own
translation  sends each operator to its rule, or else to PyTorch's decomposition of it
graph        runs a program under a translation
"""
