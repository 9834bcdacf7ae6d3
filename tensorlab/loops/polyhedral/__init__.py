"""The polyhedral model of a nest, on isl: which accesses must keep their order, exactly and per iteration.

`accesses` lists what a nest reads and writes, `domains` translates that into isl's terms, and `model` puts it together.
"""

from tensorlab.loops.polyhedral.accesses import Access, is_flow, is_ordered
from tensorlab.loops.polyhedral.dependences import Dependence
from tensorlab.loops.polyhedral.model import Model
