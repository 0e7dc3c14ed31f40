"""Scores many candidate kernels. Three kinds of process take part:

    pool       in the caller's: hands out candidates, and computes the reference once for all
    server     one for each job, with trntune imported: forks, and holds its fork to the limits
    candidate  that fork, which loads, times and checks one kernel and then ends

`call` and `command` are the ways in, from Python and from the command.
"""
