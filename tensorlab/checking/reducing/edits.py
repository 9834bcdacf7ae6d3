"""The edits of a program, in the order in which they are tried."""

from tensorlab.checking.reducing import deleting, extents, flattening, replacing, subscripts

CHEAPENING = [extents.OPEN_SIZES, extents.OFFSETS, extents.ALL_EXTENTS, extents.LOOPS, extents.EXTENT]
"""These come first if a run takes long, since every later attempt gains by them."""

COARSE = [
    deleting.SYMBOLS,
    deleting.RESULTS,
    deleting.OPS,
    deleting.ARGUMENTS,
    flattening.CALLS,
    flattening.REGIONS,
    flattening.JUMPS,
    deleting.CARRIES,
    replacing.OPERANDS,
    subscripts.CONSTANT_SUBSCRIPTS,
]
"""Each can take away much at once."""

FINE = [
    deleting.ATTRIBUTES,
    deleting.LAST_FOREIGN_OPS,
    replacing.CONSTANTS,
    replacing.REPEATED_CONSTANTS,
    replacing.EARLIER_VALUES,
    *CHEAPENING,
    extents.BOUND,
    extents.AXIS,
    subscripts.IDLE_AXES,
]
"""These take many attempts for what they gain, so they wait until the program is small."""
