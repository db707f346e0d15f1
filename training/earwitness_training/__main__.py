"""`python -m earwitness_training`."""

import sys

from earwitness_training.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
