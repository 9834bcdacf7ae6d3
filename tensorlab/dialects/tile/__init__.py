"""The `tile` dialect: small blocks of a tensor in on-chip memory, and the storage that holds them."""

from tensorlab.dialects.tile import compute, movement, storage
from tensorlab.dialects.tile.dialect import tile
