"""The dialect itself."""

from tensorlab.ir import Dialect

sdy = Dialect("sdy", "How arrays and work are spread over a mesh of devices.")
sdy.is_partial = True
