import sys

from . import NAMES, save

names = sys.argv[1:] or NAMES
if unknown := [name for name in names if name not in NAMES]:
    sys.exit(f"there is no diagram named {', '.join(unknown)}; choose from {', '.join(NAMES)}")
for name in names:
    print(save(name))
