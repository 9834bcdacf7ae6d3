from tensorlab.loops.bounds import GREATEST, LEAST, MAX_SIZE, interval  # noqa
