"""`python -m earwitness`."""

import sys

from earwitness.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
