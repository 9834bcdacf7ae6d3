"""The traits that an op may declare. An engine asks for these where it would otherwise list ops by name."""

TRAITS = {
    # Families, from the most specific. A visitor has a hook for each trait, and prefers those listed first.
    "constant": "Its result is its one attribute.",
    "broadcast": "Only repeats the elements of its first operand. Patterns see through it.",
    "cast": "Converts its operand to another type.",
    "reinterprets": "Views the allocation of its first operand, whatever part of it that operand is.",
    "call": "Calls the function that its `callee` attribute names, passing its operands.",
    "function": "Has a `sym_name`, a `function_type` and a body that can be called.",
    "parallel": "A loop whose iterations run in any order, and which states its reductions.",
    "loop": "Runs its regions repeatedly.",
    "fused": "Runs its one region once, as one kernel: only what it reads and gives is in memory.",
    "transparent": "Runs its one region once, and means no more than that region does.",
    "asserts": "Fails the run unless its one operand is true.",
    "assumes": "Lets passes take its one operand to be true from here on.",
    "drop": "Ends the life of its operand, which no later op may use.",
    "returns": "A terminator that hands its operands to the op around it.",
    "terminator": "Ends a block.",
    "select": "Gives its second operand where its first is true, and its third elsewhere.",
    "commutative": "Its two operands can change places.",
    "elementwise": "Each element of the result depends only on the same element of each operand.",
    "collective": "What it gives depends on which device runs it, or on what the other devices hold.",
    "reduction": "Combines many elements into few.",
    "contraction": "Sums products, as a matrix product or a convolution does.",
    "layout": "Moves, selects or reshapes elements without computing with them.",
    # Effects. An op with none of these, and no declared `effects`, may do anything.
    "pure": "Has no effect: it can be merged, moved or removed.",
    "may_trap": "Has no effect, but is undefined for some operands: it can be merged or removed, but not run early.",
    "recursive": "Has the effects of the ops inside it and those that it declares, and no others.",
    "tensor_or_memref": "Has its declared effects only on operands that are memrefs. On tensors it is `may_trap`.",
    "decomposed": "Has the effects of the function that its `decomposition` attribute names, and no others.",
    "tracks_poison": "Its meaning is handed poison as it is, and says with `machine.derive` where that goes.",
    "maskable": "The op around it may switch off some of its lanes.",
    "no_fold": "Stays in the program even if its operands are all constants.",
    # Types.
    "format_dependent": "Would compute something else in wider floats, and not the same more accurately.",
    "same_type": "All operands and results have one type.",
    "open_sizes": "With `same_type`: where one of its types has a size, another may leave that size open.",
    "same_variadic_size": "Its variadic groups of operands are equally long.",
    "optional_in_order": "Its text need not say which optional operands it has: each goes to the first that takes it.",
    "extra_results": "Its text may name and type only its first results, since the others are rarely used.",
    # Regions and symbols.
    "isolated": "Its regions use no value from outside.",
    "scoped": "Needs some operands to be defined at the top level of a function, so it is inlined only there.",
    "masks": "Switches off lanes of the op inside it, so no pass may rewrite that op on its own.",
    "implied_body": "Its name says what its body is, so its text, its picture and passes leave the body out.",
    "default_dialect": "Ops of its own dialect, directly inside it, are written without the dialect's name.",
    "implicit_terminator": "A terminator without operands may be left out of its text.",
    "typed_regions": "Its checks and its text depend on its regions only by the types that they take and end with.",
    "short_form": "With `typed_regions`: its text may all the same name the one op of its body, in place of the body.",
    "no_terminator": "Its blocks need no terminator.",
    "symbol": "Defines the symbol `sym_name`.",
    "symbol_table": "Holds symbols, which the ops inside it refer to.",
    "unknown": "Belongs to a dialect that tensorlab does not know.",
}

IMPLIED_TRAITS = {
    "constant": ("pure",),
    "collective": ("may_trap", "no_fold"),
    "function": ("symbol", "isolated"),
    "parallel": ("loop",),
    "returns": ("terminator",),
}

EFFECTS = ("read", "write", "allocate", "free")
