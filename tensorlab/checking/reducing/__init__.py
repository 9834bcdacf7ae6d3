"""Making a program small while a pipeline keeps going wrong on it. `tl.reduce` and blame both do so.

A `Case` is a program, its inputs and a pipeline. An `Edit` proposes smaller cases, a `Failure` tells whether one still
goes wrong in the same way, and the `Search` keeps each that does. `edits.py` lists the edits. They need not keep the
program's meaning, nor even give a valid program: a bad candidate only costs an attempt.
"""
