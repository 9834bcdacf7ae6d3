"""From whole tensors to tiles at fixed addresses: `conversion`, then `storage`, then `placement`."""

from tensorlab.transforms.tiles import conversion, placement, storage
