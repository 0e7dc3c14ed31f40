"""The rules that only a kernel's Python shows. Each is a row of src/check/rules/table.def.

A judge names what it sees by the row's id. The table says on which chips and in which releases
that is a breach, and how to mend it.
"""
