from tensorlab.dialects._scalars.ufuncs import UFUNCS as RECIPES
