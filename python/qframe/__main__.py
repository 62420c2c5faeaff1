"""`python -m qframe`."""

import sys

from qframe.cli import main

if __name__ == "__main__":
    sys.exit(main())
