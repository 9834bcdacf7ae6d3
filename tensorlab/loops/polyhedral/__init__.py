"""The polyhedral model of a nest, on isl: which accesses must keep their order, exactly and per iteration.

Take the statement S, `a[i, j] = a[i - 1, j + 1]`, in two loops over an array of `n` by `m` elements. Its model has:

- parameters, the integers that are not known: `n` and `m`;
- a domain, the iterations in which it runs: `{ S[i, j] : 1 <= i < n and 0 <= j < m - 1 }`;
- an access relation for each read and write, such as `{ S[i, j] -> a[i - 1, j + 1] }`;
- a schedule, the time at which each iteration runs: `{ S[i, j] -> [i, j] }`.

A dependence is the set of pairs of iterations whose accesses meet in one element, with the earlier first: here
`{ S[i, j] -> S[i + 1, j - 1] }`. A step of a schedule gives each iteration a new time, and is legal if no such pair
changes order. Exchanging the loops gives the time `[j, i]`, which reverses this dependence.

`accesses` lists what a nest reads and writes, `domains` translates that into isl's terms, and `model` puts it together.
"""

from tensorlab.loops.polyhedral.accesses import Access, is_flow, is_ordered
from tensorlab.loops.polyhedral.dependences import Dependence
from tensorlab.loops.polyhedral.model import Model
