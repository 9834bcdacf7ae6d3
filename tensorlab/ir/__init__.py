"""The core: types, attributes, nodes, op declarations, and the means to build, walk, compare and verify them."""

from tensorlab.ir.attr_kinds import ArrayOf, AttrKind, Choice, Instance, Number, Numbers, as_attribute
from tensorlab.ir.attributes import (
    NO_ATTRS,
    UNIT,
    ArrayAttr,
    Attribute,
    DictAttr,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
)
from tensorlab.ir.builder import Builder
from tensorlab.ir.constraints import TypeConstraint, as_constraint, exactly, like, tensor_of
from tensorlab.ir.context import Context
from tensorlab.ir.declaration import OpDecl
from tensorlab.ir.dialect import Dialect, all_dialects, all_op_decls, find_dialect, find_op, jax_rule, op_decl
from tensorlab.ir.dialect_attrs import DialectAttr, DialectAttrKind, Enum, Flags, Record
from tensorlab.ir.display import Displayable
from tensorlab.ir.dominance import Dominance
from tensorlab.ir.effects import effects_of, has_only, is_removable, is_speculatable, own_effects
from tensorlab.ir.equality import structural_equal, structural_hash, structural_key
from tensorlab.ir.errors import (
    Error,
    ParseError,
    RunError,
    ScheduleError,
    UnsupportedError,
    VerifyError,
    counted,
    listed,
    require,
    suggestion,
)
from tensorlab.ir.interfaces import Interface
from tensorlab.ir.locations import UNKNOWN, Location
from tensorlab.ir.machine import Machine, Values
from tensorlab.ir.mutator import Mutator
from tensorlab.ir.nodes import Block, Module, Node, Op, Region, all_ops, is_symbol_table, symbols_in
from tensorlab.ir.numbers import (
    DenseArrayAttr,
    DenseAttr,
    FloatAttr,
    IntegerAttr,
    ResourceAttr,
    array_of,
    number_attr,
    single_number,
    weight,
)
from tensorlab.ir.substitution import Cloner, substitute, substitute_region
from tensorlab.ir.types import (
    ComplexType,
    DialectType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    Shape,
    ShapedType,
    TensorType,
    TupleType,
    Type,
    VectorType,
    bf16,
    compatible,
    compatible_shapes,
    f16,
    f32,
    f64,
    i1,
    i8,
    i16,
    i32,
    i64,
    index,
    type_of_dtype,
)
from tensorlab.ir.uses import Uses, constant_of, free_values, use_counts
from tensorlab.ir.values import Label, Value, types_of
from tensorlab.ir.verifier import verify
from tensorlab.ir.visitor import Visitor
